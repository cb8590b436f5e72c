import json

import duckdb
import pytest

from marq_assets.audit.render import render
from marq_assets_tests.audit.star import build
from marq_assets_tests.audit.test_sql import three_nights
from marq_assets_tests.scriptdom import parse_errors
from marq_assets_tests.shipped.sites import University


def events(ended):
    return [" ".join(line.split()) for line in ended.out.splitlines()[3:]]


def test_history_tells_of_changes_deletes_and_returns(site, marq):
    three_nights(site)
    assert events(marq(site, "history", "st.t", "1")) == [
        "2024-06-01 21:00:00 first seen name = 'a'",
        "2024-06-02 21:00:00 changed name: 'a' -> 'A'",
        "2024-06-03 21:00:00 deleted",
    ]
    assert events(marq(site, "history", "ST_psa.t", "id=2"))[1:] == [
        "2024-06-02 21:00:00 deleted",
        "2024-06-03 21:00:00 returned name: 'b' -> 'B'",
    ]
    (life,) = json.loads(marq(site, "history", "st.t", "NULL", "--json").out)
    assert [version["changes"] for version in life["versions"]] == [{}, {"name": ["n", "N"]}]
    calls = [["st.t", "-1"], ["st.t", "1", "--source", "x"], ["st.t", "one"], ["st.t", "1", "2"], ["dw.names", "1"]]
    assert [marq(site, "history", *call).status for call in calls] == [1, 1, 2, 2, 2]


def test_history_by_a_part_of_the_key(embedded, marq):
    build(embedded).run("st.person")

    def names(*key):
        lives = json.loads(marq(embedded, "history", "st.person", *key, "--json").out or "[]")
        return [life["versions"][0]["values"]["name"] for life in lives]

    assert names("E2") == ["Bob", "Rob"]
    assert names("E2", "2023-01-01") == names("effdt=2023-01-01") == ["Rob"]
    assert names("e2") == names("E2' or '1' = '1") == []


def test_render_needs_no_server_and_prints_sql_that_runs(embedded, marq):
    site = build(embedded)
    real, site.sources["SRC"]["url"] = site.sources["SRC"]["url"], "oracle+oracledb://u:${UNSET}@db.invalid/x"
    assert 'FROM "PAY"' in marq(site, "render", "st.pay").out
    site.sources["SRC"]["url"] = real
    printed = marq(site, "render", "dm.fact_pay").out
    assert not (site.root / "warehouse.duckdb").exists()
    site.run("st.pay")
    site.source("delete from pay where id = 1")
    site.run("st.pay")
    with duckdb.connect(site.root / "warehouse.duckdb") as connection:
        assert {row[0] for row in connection.execute(printed).fetchall()} == {2, 3, 4, None}
    assert marq(site, "render", "dm.fact_pay", "--typed", "--dialect", "postgresql").status == 0
    for call in (["dm.fact_pya"], ["dm.fact_pay", "--dialect", "oracle"], ["st.pay", "--dialect", "cobol"]):
        assert marq(site, "render", *call).status == 2, call


@pytest.mark.slow
def test_every_shipped_table_renders_for_sql_server(tmp_path, scriptdom):
    project = University(tmp_path).project
    for table in project.tables.values():
        statements = render(project, table, "tsql")
        assert statements
        assert [error for sql in statements.values() for error in parse_errors(sql)] == [], table.name
