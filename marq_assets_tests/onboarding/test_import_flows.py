"""Whole data flows: each is imported and run, and its rows are compared with those worked out by hand."""

import json
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

from marq_assets.cli.main import main
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.formulas import Formula
from marq_assets.onboarding.ssis.values import Conversions, Value, ssis_type
from marq_assets_tests.harness import Site
from marq_assets_tests.onboarding.flows import (
    IGNORE,
    REDIRECT,
    Flow,
    connection,
    designer,
    flat_file,
    in_order,
    package,
    sql_task,
    tag,
)
from marq_assets_tests.onboarding.packages import PASSWORD

PEOPLE = {"Id": "i4", "Name": "wstr 20", "Dept": "wstr 5", "Pay": "i4"}
DEPTS = {"Code": "wstr 5", "Title": "wstr 20"}
TABLES = """
create schema dbo;
create table dbo.people (id int primary key, name text, dept text, pay int);
insert into dbo.people values (1, ' Ann', 'A', 7), (2, 'Bob', 'a', 20), (3, 'Cy', null, null), (4, 'bob', 'B', 31);
create table dbo.depts (code text, title text, since int);
insert into dbo.depts values ('A', 'Arts', 1), ('A', 'Fine arts', 2), (null, 'None', 1), ('B', 'Biology', 1);
"""


class Migration(Site):
    def imported(self, *tasks, scripts=(), name="nightly", **more):
        (path := self.root / f"{name}.dtsx").write_text(package(*map(str, tasks), **more))
        for number, script in enumerate(scripts):
            (self.root / f"{number}.sql").write_text(script)
        paths = [path, *self.root.glob("*.sql")]
        options = ["--source", "src", "--files", "files", "--json", "--project", self.project.root]
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, ["import-ssis", *paths, *options])))
        printed = self.capsys.readouterr()
        assert (ended.value.code, printed.err, PASSWORD in printed.out) == (0, "", False)
        (report,) = json.loads(printed.out)
        return report

    def whole(self, *tasks, **more):
        report = self.imported(*tasks, **more)
        assert report["not_carried_over"] == []
        return report

    def extract(self, name, text, encoding="cp1252"):
        (self.root / "in" / name).write_bytes(text.encode(encoding))

    def has(self, query, *rows):
        assert self.bag(query) == Counter(rows)


@pytest.fixture
def old(tmp_path, capsys):
    site = Migration(tmp_path)
    site.capsys, site.sources["FILES"] = capsys, {"path": "in"}
    (tmp_path / "in").mkdir()
    site.source(TABLES)
    return site


def people(flow=None):
    return (flow or Flow()).source("[dbo].[People]", PEOPLE)


COLUMNS = {
    "n": ("7", "i4"),
    "none": ("null::int", "i4"),
    "t": ("' a,b;;c '", "wstr"),
    "d": ("timestamp '2024-03-02 23:30'", "date"),
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("#{n} / 2 * 2 - -1", 7),
        ("-#{n} / 2 + #{n} % 4", 0),
        ("#{n} / 2.0", 3.5),
        ("10 - (#{n} - 2)", 5),
        ('#{none} > 1 ? "a" : "b"', None),
        ('#{n} > 9 ? "a" : #{n} > 5 && ![ISNULL](#{n}) ? "b" : "c"', "b"),
        ("#{none} > 1 && FALSE || #{n} == 6", False),
        ("(DT_I4)(#{n} > 1)", -1),
        ('(DT_I4)2.6 + (DT_I4)"12"', 15),
        ('(DT_WSTR,3)#{t} + (DT_STR,9,1252)#{n} + "\'\\t\\""', " a,7'\t\""),
        ('"a" + NULL(DT_WSTR,5)', None),
        ('[LEN](#{t}) + LEN(TRIM("\\t a\\x00a0 "))', 12),
        ("UPPER(SUBSTRING(#{t},2,50))", "A,B;;C "),
        ('FINDSTRING(#{t},";",2) * 100 + FINDSTRING(#{t},"b",1) * 10 + FINDSTRING(#{t},"b",2)', 640),
        ('TOKEN(#{t}," ,;",3) + TOKEN(#{t},",",1) + TOKEN(#{t},",",9)', "c a"),
        ('TOKENCOUNT(#{t},",;")', 3),
        ('REPLACENULL(#{none},"5")', 5),
        ("(DT_WSTR,10)(DT_DBDATE)#{d}", "2024-03-02"),
        ('DATEPART("dw",#{d}) * 1000 + DATEPART("Y",#{d}) * 10 + DATEPART("m",#{d})', 7623),
        ('DATEPART("n",#{d}) + DATEPART("wk",DATEADD("d",1,#{d}))', 40),
        ('DATEDIFF("dd",#{d},DATEADD("hh",1,#{d})) + DATEDIFF("ww",#{d},DATEADD("d",#{n} - 6,#{d}))', 2),
        ('(DT_DBTIMESTAMP)"3/25/2021 1:30:00 PM"', datetime(2021, 3, 25, 13, 30)),
        ("(DT_NUMERIC,5,1)(#{n} * 1.11)", Decimal("7.8")),
        ("(DT_WSTR,9)(DT_R8)#{n}", "7"),
        ("#{n} & 0x3 | 8", 11),
    ],
)
def test_an_expression_gives_the_value_that_ssis_gives(expression, expected):
    formula = Formula(None, lambda name: Value(COLUMNS[name][0], ssis_type(COLUMNS[name][1])), Conversions())
    assert duckdb.execute(f"select {formula.translate(expression).sql}").fetchone() == (expected,)


@pytest.mark.parametrize(
    "expression",
    [
        "1 +",
        "NOSUCH(1)",
        'DATEDIFF("ss",GETDATE(),GETDATE())',
        "TRUE ? " * 40 + "1",
        "(" * 40 + "TRUE" + " ? TRUE : FALSE)" * 40,
    ],
)
def test_an_expression_with_no_faithful_translation_is_refused(expression):
    with pytest.raises(UnreadableError):
        Formula(None, None, Conversions()).translate(expression)


@pytest.mark.parametrize("guids", [False, pytest.param(True, marks=pytest.mark.promise)])
def test_transformations_give_the_rows_that_ssis_writes(old, guids):
    flow = Flow(guids=guids)
    made = {"Half": ("i4", "`Pay` / 2"), "Loaded": ("dbTimeStamp", "[GETDATE]()")}
    rows = people(flow).derive("Tidy up", replacing={"Name": "TRIM(`Name`)"}, **made).copy(Same="Id")
    rows = rows.through("RowCount", VariableName="User::n").through("Multicast")
    high, middling, rest = rows.split(IGNORE, High="`Pay` > 30", Middling="`Pay` > 10")
    middling.into("[dw].[Middling]", "Name", "Half", "Loaded", Person="Same")
    high.union((rest, {"Id": "Pay", "Name": "Name"})).into("[dw].[Others]", "Id", "Name", "Pay")
    rows.sort("Name", unique=True, flags=1).into("[dw].[Names]", "Name")
    rows.derive(Big=("bool", "`Pay` > 10")).aggregate(
        Big=("bool", 0, "Big"),
        Rows=("ui8", 2, "Id"),
        Paid=("ui8", 1, "Pay"),
        Total=("i8", 4, "Pay"),
        Mean=("r8", 5, "Pay"),
    ).into("[dw].[Totals]")
    depts = flow.source("select Code, Title from dbo.Depts where since = 1", DEPTS).sort("Code")
    rows.sort("Dept").join(depts, 1, Id=(0, "Id"), Title=(1, "Title")).into("[dw].[Joined]")
    report = old.whole(flow)
    old.run()
    old.has("select person, name, half from dw.middling", (2, "Bob", 10))
    old.has("select id, name, pay from dw.others", (4, "bob", 31), (None, "Ann", 1), (None, "Cy", 3))
    old.has("select lower(name) from dw.names", ("ann",), ("bob",), ("cy",))
    totals = (True, 2, 2, 51, 25.5), (False, 1, 1, 7, 7), (None, 1, 0, None, None)
    old.has('select big, "rows", paid, total, mean from dw.totals', *totals)
    old.has("select id, title from dw.joined", (1, "Arts"), (2, None), (3, "None"), (4, "Biology"))
    tables = old.project.tables
    assert {str(name) for name in tables if name.schema == "src"} == {"src.people", "src.depts"}
    middle = old.project.table("dw.middling")
    assert (middle.selected, "tidy_up as (" in middle.sql) == (("name", "half", "person"), True)
    assert (old.project.table("dw.totals").key, report["whole_loads"], len(report["replaced"])) == (("big",), 5, 1)


def test_a_lookup_takes_the_first_match_and_sends_the_rest_where_ssis_does(old):
    flow, sql = Flow(), "select code, title from dbo.depts order by since desc"
    title = {"on": {"Dept": "code"}, "copy": {"Title": ("wstr 20", "title")}}
    found = people(flow).lookup(sql, miss=None, **title)
    found.into("dw.found", "Id", "Title")
    found.misses.into("dw.missed", "Id")
    people(flow).lookup(sql, miss=IGNORE, **title).into("dw.kept", "Id", "Title")
    people(flow).lookup(sql, **title).into("dw.stopped", "Id", "Title")
    old.whole(flow)
    night = old.attempt()
    matches = (1, "Fine arts"), (3, "None"), (4, "Biology")
    old.has("select id, title from dw.found", *matches)
    old.has("select id from dw.missed", (2,))
    old.has("select id, title from dw.kept", *matches, (2, None))
    assert "ssis_would_fail" in night.errors
    old.source("delete from dbo.people where id = 2")
    old.run()
    old.has("select id, title from dw.stopped", *matches)


def test_files_are_read_as_their_connections_say(old):
    old.extract("pay.dat", 'Report\nNo.;Who;Sum\n1;"Zoë;12\n2;;\n3;Al;x1\n')
    old.extract("fixed.txt", "1  Ann\n22 Bo\n")
    old.extract("day_1.csv", "a,b\n1,3/25/2021\n2,\n")
    old.extract("day_2.csv", "a,b\n,4/5/2021\n")
    managers = [
        flat_file("Pay", r"C:\in\pay.dat", ["Id", "Full Name", "Amount"], "_x003B_", HeaderRowsToSkip="1"),
        flat_file(
            "Fixed", "fixed.txt", ["Id", "Name"], widths=[3, 9], Format="RaggedRight", ColumnNamesInFirstDataRow=""
        ),
        flat_file("Days", "day_1.csv", ["Id", "Day"], expression="@[User::file]"),
        flat_file("Out", r"D:\out\Paid.csv", ["Full Name"]),
    ]
    flow = Flow()
    pay = flow.file("Pay", {"Id": "i4", "Full Name": "str 50", "Amount": "str 50"})
    converted = pay.convert(on_error=REDIRECT, Number=("i4", "Amount"))
    converted.into("dw.paid", "Id", "Full Name", "Number")
    converted.errors.into("dw.refused", "Id", "Full Name")
    converted.into("", "Id", file="Out")
    flow.file("Fixed", {"Id": "i4", "Name": "str 9"}, retain_nulls=True).into("dw.fixed")
    days = Flow("Days").file("Days", {"Id": "i4", "Day": "dbDate"}).into("dw.days")
    named = days.file("Days", {"Id": "i4"}).derive(File=("wstr 50", "@[User::file]")).into("dw.named")
    enumerator = tag("FEFEProperty", FileSpec="day_*.csv") + tag("FEFEProperty", FileNameRetrievalType="1")
    inside = tag("ForEachEnumerator", enumerator) + tag("ForEachVariableMapping", VariableName="User::file")
    loop = designer.element("Executable", f"{inside}{named}", ObjectName="Each day", CreationName="STOCK:FOREACHLOOP")
    old.whole(flow, loop, connections=managers, variables=[designer.variable("file", "day_1.csv")])
    old.run()
    old.has('select id, "full name", number from dw.paid', (1, '"Zoë', 12))
    old.has('select id, "full name" from dw.refused', (2, ""), (3, "Al"))
    old.has("select id, name from dw.fixed", (1, "Ann"), (22, "Bo"))
    old.has("select id, day from dw.days", (1, date(2021, 3, 25)), (2, None), (0, date(2021, 4, 5)))
    old.has("select id, file from dw.named", (1, "day_1.csv"), (2, "day_1.csv"), (0, "day_2.csv"))
    assert (old.root / "exports/paid.csv").read_text().split() == ["id", "1"]
    assert [old.project.table(name).kind for name in ("dw.fixed", "files.pay")] == ["stage"] * 2


def test_a_workbook_names_its_sheet(old):
    address = r'Provider=Microsoft.ACE.OLEDB.12.0;Data Source=C:\in\Plan.xlsx;Extended Properties="Excel 12.0;HDR=YES";'
    flow = Flow().source("'2024_plan$'", {"Sum": "r8"}, "ExcelSource", "Book").into("dw.plan")
    old.whole(flow, connections=[connection("Book", "EXCEL", ConnectionString=address)])
    table = old.project.table("dw.plan")
    assert (table.header.sheet, table.sql.endswith('from "Plan.xlsx"')) == ("2024_plan", True)


def test_an_upsert_is_a_dimension_and_a_lookup_of_its_key_is_a_facts(old):
    own = people(Flow("Dimension")).lookup("select id from dw.dim_person", {"Id": "id"}, miss=None, at="DW")
    own.command("UPDATE [dw].[dim_person] SET name = ? WHERE id = ?")
    dimension = own.misses.into("dw.dim_person", "Id", "Name", unfilled=["PersonSK"])
    old.source("create table dbo.sales as select * from (values (1, 5), (1, 5), (9, 6)) as v (who, amount)")
    sales = Flow("Fact").source("dbo.sales", {"Who": "i4", "Amount": "i4"})
    key = {
        "sql": "select * from dw.dim_person",
        "on": {"Who": "id"},
        "copy": {"Person": ("i4", "PersonSK")},
        "at": "DW",
    }
    sales.lookup(**key).into("dw.fact_sale", "Amount", "Person", unfilled=["SaleSK"])
    sales.lookup(miss=None, **key).into("dw.fact_known", "Amount", "Person")
    fact = sales.lookup(miss=IGNORE, **key).derive(Known=("bool", "!ISNULL(`Person`)")).into("dw.flags", "Known")
    report = old.whole(fact, dimension, sql_task("Empty", "TRUNCATE TABLE dw.fact_sale\nGO\ndelete from [dw].[flags]"))
    old.run()
    old.source("update dbo.people set name = 'Anne' where id = 1")
    old.run()
    named = "select amount, name from dw.{} join dw.dim_person on person = person_key"
    old.has(named.format("fact_sale"), (5, "Anne"), (5, "Anne"), (6, None))
    old.has(named.format("fact_known"), (5, "Anne"), (5, "Anne"))
    old.has("select known from dw.flags", (True,), (True,), (False,))
    assert old.project.table("dw.fact_sale").lookups["person"].on == ("who",)
    assert len(report["replaced"]) == 3


def wizard_flow(rows, table="dw.dim_person"):
    new, changed, historical = rows.wizard("[Ends] IS NULL", Id=1, Name=2, Dept=3)
    changed.command(f"UPDATE {table} SET Name = ? WHERE Id = ?")
    closed = historical.derive(Ends=("dbTimeStamp", "@[System::StartTime]")).command(
        f"UPDATE {table} SET Ends = ? WHERE Id = ?"
    )
    both = new.union((closed, {name: name for name in new.columns})).derive(
        Starts=("dbTimeStamp", "@[System::StartTime]")
    )
    return both.into(table, "Id", "Name", "Dept", "Starts", unfilled=["PersonKey", "Ends"])


def test_the_wizard_keeps_versions(old):
    old.whole(wizard_flow(people()))
    old.run()
    old.source("update dbo.people set dept = 'Z', name = 'Anne' where id = 1")
    old.source("update dbo.people set pay = 1, name = 'B' where id = 2")
    old.run()
    versions = (1, "Anne", "A", 0), (1, "Anne", "Z", 1), (2, "B", "a", 1)
    old.has("select id, name, dept, is_current from dw.dim_person where id < 3", *versions)


@pytest.mark.promise
def test_a_flow_that_updates_anothers_rows(old):
    old.source(
        "create table dbo.news as from (values (1, 'Anne', 'Z', 1), (5, 'Di', 'D', 1)) as v (id, name, dept, pay)"
    )
    first, second = Flow("First"), Flow("Second")
    for table in ("dw.latest", "dw.dim_person"):
        people(first).into(table, "Id", "Name", "Dept")
    own = second.source("dbo.news", PEOPLE).lookup("select id from dw.latest", {"Id": "id"}, miss=None, at="DW")
    own.command("update dw.latest set name = ? where id = ?")
    own.misses.into("dw.latest", "Id", "Name", "Dept")
    wizard_flow(second.source("dbo.news", PEOPLE))
    old.whole(second, first, in_order("First", "Second"))
    old.run()
    old.has(
        "select id, name, dept from dw.latest where id in (1, 2, 5)", (1, "Anne", "A"), (2, "Bob", "a"), (5, "Di", "D")
    )
    old.has("select dept, is_current from dw.dim_person where id = 1", ("A", 0), ("Z", 1))


def test_flows_and_sql_tasks_keep_their_order(old):
    first = (
        Flow("First")
        .source("select Id, Name from dbo.People where Id = 1", {"Id": "i4", "Name": "wstr 20"})
        .into("dw.everyone")
    )
    second = Flow("Second").source("exec dbo.Paid 25", {"Id": "i4"}).into("dw.everyone")
    third = Flow("Third").source("select count(*) as n from dw.everyone", {"n": "i4"}, at="DW").into("dw.counted")
    script = "CREATE PROCEDURE [dbo].[Paid] @pay int AS\nBEGIN SET NOCOUNT ON;\n"
    script += "SELECT Id FROM dbo.People WHERE Pay = @pay + 6;\nEND\nGO"
    tasks = [
        sql_task("Add", "insert into dw.log select n + 1 from dw.log"),
        sql_task("Make", "select n into dw.log from [dw].[counted]"),
        sql_task("Empty", "truncate table dw.everyone"),
    ]
    order = in_order("Empty", "First", "Second", "Third", "Make", "Add")
    old.whole(*tasks, third, second, first, order, scripts=[script])
    old.run()
    old.has("select id, name from dw.everyone", (1, " Ann"), (4, None))
    old.has("select n from dw.log", (2,), (3,))
    assert "tasks.nightly_make" in old.project.table("tasks.nightly_add").header.depends_on


def test_what_would_be_wrong_is_a_draft_and_so_are_its_readers(old):
    flow, other = Flow(), Flow("Other")
    people(flow).through("ScriptComponentHost").into("dw.scripted")
    flow.source("dw.scripted", PEOPLE, at="DW").into("dw.reader")
    batch = people(flow).derive(Batch=("i4", "@[User::batch]"))
    batch.into("dw.batched")
    batch.into("dw.fine", "Id")
    flow.source("dbo.people", PEOPLE, at="OTHER").sort("Id").into("dw.elsewhere")
    flow.source("select id from dbo.people where dept = ?", {"id": "i4"}).sort("id").into("dw.filtered")
    people(flow).into("dw.replaced", "Id")
    other.source("dbo.depts", DEPTS).into("dw.replaced", "Code")
    own = people(flow).lookup("select id from dw.by_hand", {"Id": "id"}, miss=None, at="DW")
    own.command("update dw.by_hand set is_open = 0 where id = ?")
    own.misses.into("dw.by_hand")
    tasks = (
        sql_task("Empty", "truncate table dw.replaced"),
        sql_task("Cube", "EXEC dbo.refresh"),
        sql_task("Mark", "update t set a = 1", "SRC"),
    )
    report = old.imported(flow, other, *tasks, in_order("Load", "Empty", "Other", "Cube"))
    assert {str(name) for name in old.project.tables if name.schema != "src"} == {"dw.fine"}
    drafts = {path.name.partition(".")[0] for path in old.root.glob("sql/dw/*.sql.draft")}
    assert drafts == {"scripted", "reader", "batched", "elsewhere", "filtered", "replaced", "by_hand"}
    listed = "\n".join(report["not_carried_over"])
    assert all(f"dw.{name}: " in listed for name in drafts)
    assert "runs at a source" in listed


def test_a_sensitive_column_is_not_staged(old):
    old.settings = 'sensitive = ["pay"]'
    flow = people().into("dw.copied", "Id", Salary="Pay")
    rows = people(flow).derive(Twice=("i4", "`Pay` * 2"))
    rows.into("dw.derived", "Id", "Twice")
    rows.split(High="`Pay` > 9")[0].into("dw.chosen", "Id")
    listed = "\n".join(old.imported(flow)["not_carried_over"])
    selected = {str(name): table.selected for name, table in old.project.tables.items()}
    assert selected == {"dw.copied": ("id",), "dw.derived": ("id",), "src.people": ("id", "name", "dept")}
    assert all(f"dw.{name}: " in listed for name in ("copied", "derived", "chosen"))


@pytest.mark.parametrize(
    ("condition", "stamp"),
    [
        ("j.changed > ?", ("changed",)),
        ("k.changed > ?", ()),
        ("j.version > ?", ()),
        ("j.id in (select id from m where changed > ?)", ()),
    ],
)
def test_only_a_tables_own_date_is_its_stamp(old, condition, stamp):
    sql = f"select cast(j.id as bigint) as id, j.changed, j.version from j join k on j.id = k.id where {condition}"
    old.whole(Flow().source(sql, {"id": "i8", "changed": "dbTimeStamp", "version": "bytes 8"}).into("dw.j"))
    table = old.project.table("dw.j")
    assert (table.header.changed_at, "as bigint" in table.sql) == (stamp, True)


@pytest.mark.promise
def test_a_later_import_reads_the_tables_of_an_earlier_one(old):
    old.whole(wizard_flow(people()))
    key = {"on": {"Id": "Id"}, "copy": {"Person": ("i4", "PersonKey")}, "at": "DW"}
    sql = "select PersonKey, Id from dw.dim_person where Ends is null"
    old.whole(people().lookup(sql, **key).into("dw.fact_pay", "Pay", "Person"), name="later")
    old.run()
    old.has("select pay from dw.fact_pay join dw.dim_person on person = person_key where name = 'Bob'", (20,))
    assert [str(name) for name in old.project.tables if name.schema == "src"] == ["src.people"]


def test_a_query_of_an_imported_table_moves_into_the_warehouse(old):
    flow = people().into("dw.people")
    sql = "SELECT DISTINCT LOWER(Name) + N'!' AS Called, GETDATE() AS Loaded FROM [dw].[People] WHERE Pay > 10"
    flow.source(sql, {"Called": "wstr 21", "Loaded": "dbTimeStamp"}, at="DW").into("dw.names", unfilled=["NameKey"])
    flow.source("select max(age) as age from dw.people", {"age": "i4"}, at="DW").into("dw.oldest")
    (listed,) = old.imported(flow)["not_carried_over"]
    old.run()
    old.has("select called from dw.names where names_key > 0", ("bob!",))
    assert listed.startswith("dw.oldest: ") and "reads age" in listed
