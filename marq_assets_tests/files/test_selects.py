from datetime import date
from decimal import Decimal

import pytest

from marq_assets.sources.base import MATCHES

PEOPLE = "id;dept;Hire Date;pay\n1;10;25.03.2021;9,50\n2;10;02.11.2020;1.000,00\n3;020;01.01.2022;NULL\n"
MONEY = "decimal(8,2)"


@pytest.fixture
def extracts(extracts):
    return extracts.write(PEOPLE).write("dept,name\n10,Maths\n20,Art\n", "depts.csv")


@pytest.mark.parametrize(
    ("select", "types", "expected"),
    [
        ("select id, pay from people where pay > 10", {"pay": MONEY}, [("2", 1000)]),
        ("select id from people where pay between 9.25 and 10", {}, [("1",)]),
        ("select id from people where pay is null", {}, []),
        ("""select id from people where "hire date" < date '2021-01-01'""", {}, [("2",)]),
        ('select id from people where year("Hire Date") = 2022', {}, [("3",)]),
        (
            """select id, "Hire Date" as d from people where d < '2021-01-01'""",
            {"d": "date"},
            [("2", date(2020, 11, 2))],
        ),
        ("select dept as id, sum(pay) as pay from people group by 1", {"pay": MONEY}, [("020", None), ("10", 1009.5)]),
        ("""select max("hire date") as id from people""", {"id": "date"}, [(date(2022, 1, 1),)]),
        ("select id, pay / 8 as part from people where id = '1'", {"part": "decimal(8,4)"}, [("1", 1.1875)]),
        ("select id, cast(pay as decimal(8,2)) as pay from people where id = 1", {}, [("1", 9.5)]),
        (
            "select d.dept as id, name from people p join depts d on p.dept = d.dept and p.id = '3'",
            {"id": "int"},
            [(20, "Art")],
        ),
        ("select id, name from people join depts using (dept)", {}, [("1", "Maths"), ("2", "Maths")]),
        ("with p as (select * from people) select id, pay from p where pay < 10", {"pay": MONEY}, [("1", 9.5)]),
        ("select dept as id, dept as code from people where id = '3'", {"id": "int"}, [(20, "020")]),
        ("select id, null as pay from people where id = '1'", {"pay": MONEY}, [("1", None)]),
        ("select count(*) as id from people", {}, [(3,)]),
        ("select id from people qualify row_number() over (order by id desc) = 1", {"id": "int"}, [(3,)]),
    ],
)
def test_the_select_compares_and_computes_with_typed_values(extracts, select, types, expected):
    read = extracts.read(select, **types)
    assert (read.rows, read.reasons) == (expected, [])


def test_each_file_of_a_union_keeps_its_own_conventions(extracts):
    extracts.write('id,pay\n4,"1,250"\n5,0.5\n', "more.csv")
    select = "select id, pay from people where id = '2' union all select id, pay from more"
    read = extracts.read(select, 'where = "pay > 1"', pay=MONEY)
    assert read.frame.sort("id").select("pay", MATCHES).rows() == [(1000, 1), (1250, 1), (Decimal("0.5"), 0)]


def test_where_marks_rows_and_may_use_columns_that_are_not_selected(extracts):
    read = extracts.read("select id from people", 'where = "pay >= 10"')
    assert read.frame.sort("id").select("id", MATCHES).rows() == [("1", 0), ("2", 1), ("3", 0)]


def test_a_bad_row_that_the_select_leaves_out_is_no_error(extracts):
    extracts.write(PEOPLE + "Total;;;lots\n")
    read = extracts.read("select id, pay from people where id <> 'Total'", id="int", pay=MONEY)
    assert (len(read.rows), read.reasons) == (3, [])


def test_a_bad_value_cannot_slip_out_through_a_filter(extracts):
    read = extracts.write(PEOPLE + "4;10;;lots\n").read(
        "select id, pay from people where pay > 10", id="int", pay=MONEY
    )
    assert (read.rows, read.keys_aside) == ([(2, 1000)], [("4",)])
    assert read.reasons == ["people.csv, line 5: pay: 'lots' does not fit decimal(8, 2)"]


def test_a_bad_value_sets_its_whole_group_aside(extracts):
    extracts.write(PEOPLE + "4;10;;lots\n5;10;;more\n")
    read = extracts.read("select dept as id, sum(pay) as pay from people group by dept", pay=MONEY)
    assert (read.rows, read.keys_aside) == ([("020", None)], [("10",)])


def test_a_bad_line_in_a_joined_file_holds_back_deletes(extracts):
    extracts.write("dept,name\n10,Maths, Pure\n020,Art\n", "depts.csv")
    read = extracts.read("select id, name from people join depts using (dept)")
    assert (read.rows, read.keys_aside) == ([("3", "Art")], [None])


@pytest.mark.parametrize(
    "select",
    [
        "select id, name from people left join depts using (dept)",
        "with d as (select dept, name from depts) select id, name from people left join d using (dept)",
        "select id from people where dept not in (select dept from depts)",
        "select name as id, count(*) as n from depts group by name",
        "select dept as id, row_number() over (order by name) as n from depts",
    ],
)
def test_a_bad_line_that_would_make_other_rows_wrong_fails_the_table(extracts, select):
    extracts.write("dept,name\n10,Maths, Pure\n020,Art\n", "depts.csv")
    assert "depts.csv, line 2: 3 cells for 2 headings. The SELECT combines" in extracts.refusal(select)


def test_faults_of_the_select_are_explained(extracts):
    assert "[types]" in extracts.refusal("select id, pay from people where pay > 10")
    assert "column: name" in extracts.refusal("select id, p.name from people p join depts using (dept)")
    assert "also treats it as text" in extracts.refusal("select id from people where id <> '' and id > '2'", id="int")
    assert "nope" in extracts.refusal("select nope(id) as id from people")
    assert "Cast it" in extracts.refusal("select id, [pay] as pay from people")
    assert "dialect" in extracts.refusal(header='dialect = "oracle"')
