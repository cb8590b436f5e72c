"""Macros are expanded before anything else reads a file."""

import duckdb
import pytest

from marq_assets.project.errors import ProjectError
from marq_assets.project.macros import expanded, read_macros

MACROS = """
-- A comment; with a semicolon.
create macro twice(x) as x * 2;
CREATE OR REPLACE MACRO Less(a, b := 1) AS a - b; -- another
create macro blank(x) as
    nullif(x, ' ');  -- x
create macro loud(y) as y.upper();
create function both_(x, y) as twice(x) + less(y, b := twice(x))
"""


def with_macros(site, text=MACROS):
    (site.root / "macros").mkdir(exist_ok=True)
    (site.root / "macros/own.sql").write_text(text)
    return site


@pytest.mark.parametrize(
    "value",
    [
        *("twice(1 + x)", "10 // twice(x)", "less(x)", "less(x, b := -1)", "3 * less(1, b := x - 1)", "both_(y, x)"),
        *(
            "TWICE(twice(x))",
            "blank('twice(x), ')",
            "twice(len([x, y]))",
            "twice((select 1 + 1))",
            "-less(-x)",
            "loud('a')",
        ),
    ],
)
def test_an_expansion_gives_what_duckdbs_own_macro_gives(embedded, value):
    select, connection = f"select {value} from (select 3 as x, 7 as y)", duckdb.connect()
    ours = connection.execute(expanded(select, read_macros(with_macros(embedded).root), "file")).fetchall()
    assert ours == connection.execute(MACROS).execute(select).fetchall()


def test_a_macro_is_an_input_of_staged_tables_models_and_checks(site):
    with_macros(site).source("create table t (id integer, s varchar); insert into t values (1, ' '), (2, 'b')")
    site.stage("st.t", "select id, blank(s) as s from t", where="twice(id) < 9")
    site.model(
        "dw.t",
        "select id, s, twice(id) as n from st.t",
        key="id",
        checks={"c": "select id from dw.t where n <> twice(id)"},
    )
    site.model("dw.other", "select id from st.t", key="id")
    site.run()
    night = with_macros(site, MACROS.replace("x * 2", "x * 3")).run()
    assert site.rows("select s, n from dw.t order by id") == [(None, 3), ("b", 6)]
    assert night.check("dw.t", "c").passed and night.load("dw.other").method == "none"


@pytest.mark.parametrize(
    ("macros", "told"),
    [
        ("\ncreate macro m(x) as m(x);", r"own.sql, line 2: the macro `m` calls itself"),
        ("create macro m(value) as valeu + 1;", r"line 1: `valeu` is not a parameter.*Did you mean `value`"),
        ("create macro m(x) as x +;", r"line 1: .* cannot be read as one expression"),
        ("create macro m(unit) as date_trunc(unit, current_date);", "`unit` stands for a part of a date"),
        ("select 1;", r"line 1: this is not a macro"),
        ("create macro m(x) as x;\ncreate macro M(y) as y", r"line 2: `m` is also defined at macros/own.sql, line 1"),
        ("create macro m(x, y) as x + y", r"sql/dw/t.sql, line 5: the macro `m` takes \(x, y\)"),
    ],
)
def test_a_mistake_is_told_with_its_file_and_line(embedded, macros, told):
    with_macros(embedded, macros).model("dw.t", "select m(1) as id", key="id")
    with pytest.raises(ProjectError, match=told):
        embedded.run()
