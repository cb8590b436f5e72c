import json
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from marq_assets.onboarding.ssis import files
from marq_assets.onboarding.ssis.merges import merge_keys
from marq_assets_tests.onboarding.packages import (
    PASSWORD,
    SQL_SERVER,
    Designer,
    derived,
    destination,
    query,
    source,
)

FILE = "sql/ps/ps_job.sql"
COLUMNS = ("EMPLID", "EFFDT", "DEPTID", "LASTUPDDTTM")
SELECT = "SELECT J.EMPLID, J.EFFDT, J.DEPTID, J.LASTUPDDTTM FROM SYSADM.PS_JOB J"
JOB = "create table ps_job (emplid text, effdt date, deptid text, lastupddttm timestamp, primary key (emplid, effdt))"
WINDOW = (
    '@[$Project::fullRefresh] == 1 ? " AND EXTRACT(YEAR FROM " + @[User::yearField] + ") >= " + '
    '(DT_WSTR, 4)@[$Project::yearCutoff] + " OR " + @[User::yearField] + " IS NULL" : '
    '"AND ( " + @[User::cdcField] + " >= sysdate - " + (DT_WSTR, 3)@[$Project::refreshDays] + " )"'
)
MERGE = """
CREATE PROCEDURE [ps_cdc].[sp_ps_job] @fullRefresh tinyint AS BEGIN
PRINT 'merge begins'  -- MERGE ps.ps_job t USING x s ON t.old = s.old WHEN MATCHED
MERGE INTO [ps].[ps_job] WITH (HOLDLOCK) AS tgt
USING (SELECT c.* FROM ps_cdc.ps_job c JOIN other o ON o.id = c.id) AS src
ON (src.[EMPLID] = tgt.[EMPLID] AND ISNULL(tgt.{0}, '') = ISNULL(src.{0}, '')
    AND tgt.stage_source = src.stage_source AND tgt.kind = 'A')
WHEN MATCHED AND tgt.sys_hash_id <> src.sys_hash_id THEN UPDATE SET tgt.deptid = src.deptid;
END
GO
"""
new = Designer(2019)


@pytest.fixture(params=[2008, 2019])
def designer(request):
    return Designer(request.param)


def imported(site, package, *more, status=0):
    return site.marq("import-ssis", site.write("ssis/job.dtsx", package), *more, "--source", "hcm", status=status)


def body(site):
    return " ".join(site.read(FILE).partition("*/")[2].split())


def test_a_change_capture_package_becomes_one_file(site, designer):
    site.at_source(JOB)
    audit = ("stage_created", "stage_source")
    saved = f"{SELECT} WHERE J.DEPTID <> 'X' AND EXTRACT(YEAR FROM J.EFFDT) >= 2015 OR J.EFFDT IS NULL"
    package = designer.package(
        designer.sql_task("Truncate", "TRUNCATE TABLE ps_cdc.ps_job;"),
        designer.sequence(
            designer.flow(
                source(
                    COLUMNS, AccessMode=3, SqlCommand="select stale from t", SqlCommandVariable="User::sqlStatement"
                ),
                derived("Audit", *audit),
                destination(takes=COLUMNS + audit),
            )
        ),
        designer.sql_task("Merge", "EXEC [ps_cdc].[sp_ps_job] ?, ?"),
        variables=[
            designer.variable("cdcField", "J.LASTUPDDTTM"),
            designer.variable("yearField", "J.EFFDT"),
            designer.variable("sqlSelect", f"{SELECT} WHERE J.DEPTID <> 'X' AND 1=1 "),
            designer.variable("sqlWhere", expression=WINDOW),
            designer.variable("sqlStatement", saved, "@[User::sqlSelect] + @[User::sqlWhere]"),
        ],
    )
    printed = imported(site, package)
    header = site.table("ps.ps_job").header
    assert (header.key, header.changed_at, header.year) == (("emplid", "effdt"), ("lastupddttm",), "effdt")
    assert (header.source, header.dialect) == (("hcm",), None)
    assert body(site) == "select j.emplid, j.effdt, j.deptid, j.lastupddttm from ps_job as j where j.deptid <> 'X'"
    assert "Not carried over" not in printed
    assert all(name in printed for name in ("Truncate", "Audit", "Merge", "sqlWhere"))
    assert PASSWORD not in printed + site.read(FILE)


@pytest.mark.parametrize(
    "properties",
    [
        {"AccessMode": 0, "OpenRowset": '"SYSADM"."PS_JOB"', "SqlCommand": "select stale from t"},
        {"AccessMode": 1, "OpenRowset": "stale", "OpenRowsetVariable": "User::table"},
        {"AccessMode": 0, "TableName": '"SYSADM"."PS_JOB"', "class_id": "Microsoft.SSISOracleSrc"},
        {"AccessMode": 1, "TableName": "stale", "SqlCommand": "select * from ps_job", "class_id": "X.SSISODBCSrc"},
        {"AccessMode": 0, "TableOrViewName": "PS_JOB", "class_id": "Microsoft.ManagedComponentHost"},
        {"AccessMode": 2, "TableOrViewName": "", "SqlCommand": "SELECT * FROM PS_JOB ORDER BY 1;"},
    ],
)
@pytest.mark.parametrize("known_columns", [COLUMNS, ()])
def test_each_kind_of_source(site, properties, known_columns):
    site.at_source(JOB)
    flow = new.flow(source(known_columns, **properties), destination("[staging].[PS].[PS_JOB]"))
    imported(site, new.package(flow, variables=[new.variable("table", "SYSADM.PS_JOB")]))
    assert body(site) == "select emplid, effdt, deptid, lastupddttm from ps_job"


def test_a_query_in_a_property_expression_with_a_watermark(site, designer):
    site.at_source(JOB)
    expression = f'"{SELECT}\\n WHERE LASTUPDDTTM > \'" + @[User::since] + "\' AND DEPTID = \'" + @dept + "\'"'
    printed = imported(
        site,
        designer.package(
            designer.sql_task("Watermark", "select max(loaded) from log", result="User::since"),
            designer.flow(
                query("select stale from t"), destination(), expressions={"[Source].[SqlCommand]": expression}
            ),
            variables=[designer.variable("since", "2020-01-01"), designer.variable("dept", "A")],
        ),
    )
    assert body(site).endswith("where deptid = 'A'")
    assert site.table("ps.ps_job").header.changed_at == ("lastupddttm",)
    assert "Left out the filter lastupddttm > '?'" in printed.replace("LASTUPDDTTM", "lastupddttm")


@pytest.mark.parametrize(
    ("condition", "stays"),
    [
        ("LASTUPDDTTM >= SYSDATE - 7", False),
        ("(TRUNC(LASTUPDDTTM) > TRUNC(SYSDATE) - 7 OR EXTRACT(YEAR FROM EFFDT) >= 2020)", False),
        ("LASTUPDDTTM BETWEEN ? AND ?", False),
        ("EFFDT <= SYSDATE", True),
        ("EFFDT = (SELECT MAX(EFFDT) FROM PS_JOB K WHERE K.EMPLID = J.EMPLID AND K.EFFDT <= SYSDATE)", True),
    ],
)
def test_a_nights_window_is_left_out_and_a_rule_of_the_data_stays(site, condition, stays):
    site.configure("oracle+oracledb://etl:${NOT_SET_ANYWHERE}@db.invalid/")
    imported(site, new.package(new.flow(query(f"{SELECT} WHERE {condition}"), destination())))
    assert ("sysdate" in body(site), "where" in body(site), 'dialect = "oracle"' in site.read(FILE)) == (stays,) * 3
    assert ('changed_at = "lastupddttm"' in site.read(FILE)) != stays


@pytest.mark.parametrize("expression", ["@[User::sqlSelect] + @[User::setByAScript]", 'REPLACE(@sqlSelect, "a", "b")'])
def test_a_query_that_a_run_completes(site, expression):
    variables = [new.variable("sqlSelect", f"{SELECT} WHERE 1=1"), new.variable("sql", SELECT, expression)]
    flow = new.flow(source(AccessMode=3, SqlCommandVariable="User::sql"), destination())
    imported(site, new.package(flow, variables=variables))
    assert body(site).endswith("from ps_job as j")
    assert "\n\n# " in site.read(FILE)


def test_an_unnamed_column_takes_the_name_that_the_package_saved(site):
    flow = new.flow(query("select max(effdt), emplid from ps_job group by emplid", ["EMPLID", "LATEST"]), destination())
    imported(site, new.package(flow))
    assert body(site) == "select max(effdt) as latest, emplid from ps_job group by emplid"


def test_sql_server_spellings(site):
    site.at_source(JOB)
    sql = "SELECT [EMPLID], effdt, [Dept] = DEPTID FROM [sysadm].[PS_JOB] WITH (NOLOCK)"
    flow = new.flow(query(f"{sql} WHERE effdt > DATEADD(day, -7, GETDATE())"), destination())
    assert "NOLOCK" in imported(site, new.package(flow, connection=SQL_SERVER))
    assert body(site) == "select emplid, effdt, deptid as dept from ps_job"


def test_columns_take_the_destinations_names_and_the_rest_is_listed(site, designer):
    site.at_source(JOB)
    takes = {"PERSON": "EMPLID", "EFFDT": "EFFDT", "DEPT": "DEPTID", "LOADED": "LOADED"}
    flow = designer.flow(query(SELECT, COLUMNS), derived("Stamp", "LOADED"), destination(takes=takes))
    off = designer.flow(query(SELECT), destination("ps.off"), Disabled="-1" if designer.old else "True")
    other_sql = designer.sql_task("Tidy", f"truncate table a; alter login x with password = '{PASSWORD}'")
    package = designer.package(flow, designer.task("Notify", "ScriptTask"), off, other_sql)
    (report,) = json.loads(imported(site, package, "--json"))
    assert body(site) == "select j.emplid as person, j.effdt, j.deptid as dept from ps_job as j"
    assert site.table("ps.ps_job").key == ("person", "effdt")
    assert report["not_carried_over"] == [
        'script task "Notify"',
        'pipeline "Load Data", which is disabled',
        'execute sql task "Tidy": its statement may hold a password.',
    ]
    assert "Left out loaded: it is filled from the clock" in site.read(FILE)
    assert "from the source: lastupddttm" in site.read(FILE)


def test_an_error_destination_is_not_a_table(site):
    parts = query(SELECT), destination(), destination("dbo.ErrorRows", name="Errors")
    paths = [("Source out", "Destination in"), ("Source errors", "Errors in")]
    assert '"Errors"' in imported(site, new.package(new.flow(*parts, paths=paths)))
    assert [path.name for path in site.root.glob("sql/*/*")] == ["ps_job.sql"]


@pytest.mark.parametrize(
    ("reads", "cause"),
    [
        (query("EXEC dbo.get_jobs"), "not a single SELECT"),
        (query("select a from t; drop table t"), "not a single SELECT"),
        (query("select * from ps_job"), "selects *"),
        (query("select a.descr, b.descr from a, b"), "two columns one name"),
        (query("select emplid, ? as run from ps_job"), "only known while the package runs"),
        (query(f"select a from openrowset('x', 'uid=a;pwd={PASSWORD}', 'y') as r"), "signs in"),
        (source(AccessMode=3, SqlCommandVariable="User::loop"), "only known while the package runs"),
        (source(AccessMode=3, SqlCommandVariable="User::v30"), "longer than the limit"),
        (source(["A"], "Microsoft.FlatFileSource"), "reads no database"),
        (source(["A"], "Microsoft.ExcelSource", AccessMode=0, OpenRowset="Sheet1$"), "reads no database"),
    ],
)
def test_what_cannot_be_a_table_is_listed_with_its_cause(site, reads, cause):
    doubling = [new.variable(f"v{n + 1}", expression=f"@v{n} + @v{n}") for n in range(30)]
    variables = [new.variable("loop", expression="@[User::loop]"), new.variable("v0", "ha"), *doubling]
    printed = imported(site, new.package(new.flow(reads, destination()), variables=variables))
    assert cause in printed
    assert PASSWORD not in printed
    assert not (site.root / "sql").exists()


def test_without_a_source_or_a_script_the_table_is_keyless(site):
    printed = imported(site, new.package(new.flow(query(SELECT), destination())))
    assert "PS cannot be reached" in printed
    assert site.table("ps.ps_job").header.keyless


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_key_comes_from_a_merge_script(site, encoding):
    script = site.write("merge.sql", MERGE.format("EFFDT").encode(encoding))
    assert "not tested" in imported(site, new.package(new.flow(query(SELECT), destination())), script)
    assert site.table("ps.ps_job").key == ("emplid", "effdt")


def test_a_merge_without_aliases():
    script = "merge top (9) ps.a using ps_cdc.b on a.id = b.id when not matched then insert (id) values (b.id);"
    assert [(target.name, key) for target, key in merge_keys(script)] == [("a", ("id",))]


def test_a_merges_wrong_join_does_not_become_the_key(site):
    site.at_source(JOB)
    package = new.package(new.flow(query(SELECT), destination()), new.sql_task("Merge", MERGE.format("DEPTID")))
    assert "is not that of the MERGE" in imported(site, package)
    assert site.table("ps.ps_job").key == ("emplid", "effdt")


def test_an_archive_with_parameters(site):
    site.at_source(JOB)
    parameter = '<S:Parameter S:Name="{}"><S:Properties><S:Property S:Name="Sensitive">{}</S:Property>'
    parameter += '<S:Property S:Name="Value">{}</S:Property></S:Properties></S:Parameter>'
    parameters = parameter.format("owner", 0, "SYSADM") + parameter.format("word", 1, PASSWORD)
    sql = '"select emplid, effdt from " + @[$Project::owner] + ".ps_job where deptid = \'" + @[$Project::word] + "\'"'
    flow = new.flow(query(""), destination(), expressions={"[Source].[SqlCommand]": sql})
    with ZipFile(site.root / "project.ispac", "w") as archive:
        archive.writestr("../PS%20Job.dtsx", new.package(flow).encode("utf-16"))
        archive.writestr("Project.params", f'<S:Parameters xmlns:S="ssis">{parameters}</S:Parameters>')
    printed = site.marq("import-ssis", site.root / "project.ispac", "--source", "PS")
    assert body(site) == "select emplid, effdt from ps_job"
    assert site.table("ps.ps_job").header.source == ("hcm",)
    assert "PS Job.dtsx" in printed
    assert PASSWORD not in printed + site.read(FILE)


def test_unreadable_packages_stop_no_other(site, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_MB", 1)
    monkeypatch.setattr(files, "MAX_ARCHIVE_MB", 2)
    site.at_source(JOB)
    good = new.package(new.flow(query(SELECT), destination()))
    deep = "<Executable>" * 5000 + "</Executable>" * 5000
    contents = {
        "a.dtsx": ('<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"/>', "encrypted"),
        "b.dtsx": ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DTD"),
        "c.dtsx": (good[:200], "not well-formed"),
        "d.dtsx": ("<html/>", "not an SSIS package"),
        "e.dtsx": (good + " " * 2**20, "limit of 1 MB"),
        "f.dtsx": (deep, "nested too deeply"),
        "g.ispac": ("text", "not a readable archive"),
        "h.ispac": ("", "limit of 2 MB"),
        "i/GOOD.DTSX": (good, None),
    }
    for name, (content, _) in {**contents, "obj/Development/GOOD.dtsx": (good, None)}.items():
        site.write(f"ssis/{name}", content)
    with ZipFile(site.root / "ssis/h.ispac", "w", ZIP_DEFLATED) as archive:
        archive.writestr("big.dtsx", " " * 3 * 2**20)
    reports = json.loads(site.marq("import-ssis", site.root / "ssis", "--source", "hcm", "--json", status=1))
    for report, (_, cause) in zip(reports, contents.values(), strict=True):
        assert cause in report["error"] if cause else report["tables"][0]["written"]


def test_a_file_is_never_overwritten(site):
    own = site.write(
        "sql/PS/PS_JOB.sql", '/* kind = "stage"\nsource = "hcm"\nkey = "emplid" */ select emplid from ps_job'
    )
    assert "also stages effdt, deptid" in imported(site, new.package(new.flow(query(SELECT), destination())))
    assert list(site.root.glob("sql/*/*")) == [own]


def test_a_packages_words_stay_text(site):
    site.at_source(JOB)
    sql = f"select emplid, effdt -- pwd {PASSWORD}\n, deptid -- a */ b\n"
    sql += "from ps_job where deptid <> 'SELECT $x' and deptid <> ? || '*/'"
    imported(site, new.package(new.flow(query(sql), destination("[../..].[a/b c]"))))
    table = site.table("_____.a_b_c")
    assert "'SELECT $x'" in table.sql
    assert PASSWORD not in table.path.read_text()


@pytest.mark.parametrize("path", ["absent.dtsx", "marq.toml", "."])
def test_a_wrong_path(site, path):
    assert "Error:" in site.marq("import-ssis", site.root / path, "--source", "hcm", status=2)
