"""PostgreSQL's own count of the rows that it handles, for asof joins of 100,000 rows with no index."""

import psycopg
import pytest

from marq_assets.project.names import TableName
from marq_assets.project.queries import parse_query
from marq_assets.project.types import INTEGER, Column
from marq_assets_tests.dialects.rendering import render

ROWS = 100_000
COLUMNS = {TableName("public", "t"): [Column(name, INTEGER) for name in ("k", "k2", "one", "moment")]}


def rows_handled(plan):
    each_loop = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0) + plan.get("Rows Removed by Join Filter", 0)
    return max([each_loop * plan["Actual Loops"], *map(rows_handled, plan.get("Plans", ()))])


@pytest.fixture(scope="module")
def connection(postgres):
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        connection.execute("set statement_timeout = '120s'")  # a quadratic plan would take hours
        rows = f"select n / 5 as k, n / 5 as k2, 1 as one, n as moment from generate_series(1, {ROWS}) as n"
        connection.execute(f"create table t as {rows}; analyze t")
        yield connection


@pytest.mark.parametrize(
    "joins",
    [
        "asof join r a on l.one = a.one and l.moment >= a.moment",
        pytest.param("asof left join r a on l.moment >= a.moment", marks=pytest.mark.slow),
        """asof join r a on l.k = a.k and l.k2 = a.k2 and l.moment >= a.moment
           asof left join (select * from r) b on l.k = b.k and l.k2 = b.k2 and l.moment > b.moment""",
    ],
    ids=["one key value", "no key", "two joins on keys that go together"],
)
def test_no_step_handles_more_rows_than_both_sides_hold(connection, joins):
    sql = f"with r as (select * from public.t where moment > 0) select l.moment, a.k from public.t l {joins}"
    rendered = render(parse_query(sql, "test"), "postgres", COLUMNS).sql
    [(explained,)] = connection.execute(f"explain (analyze, timing off, format json) {rendered}").fetchall()
    assert explained[0]["Plan"]["Actual Rows"] == ROWS
    assert rows_handled(explained[0]["Plan"]) <= 2.01 * ROWS
