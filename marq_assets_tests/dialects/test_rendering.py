"""What callers of `render` rely on, for every engine."""

import re

import pytest

from marq_assets.project.errors import ProjectError
from marq_assets.project.queries import parse_query, table_references
from marq_assets_tests.dialects.cases import COLUMNS
from marq_assets_tests.dialects.engines import comparable
from marq_assets_tests.dialects.rendering import refuse_unsupported, render

TARGETS = ("postgres", "tsql", "oracle")


def query(sql, dialect="duckdb"):
    return parse_query(sql, "test", dialect)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select x.pay.id from x.pay join x.pay as other on other.id = x.pay.id + 1", [(3,)]),
        ("select p.id, j.dept from x.pay p asof join x.job j on p.emplid = j.emplid and p.dt >= j.dt", [(3, None)]),
        ("with pay as (select 0 as id) select id from x.pay union all select id from pay", [(0,), (3,)]),
    ],
)
def test_one_reference_is_narrowed_by_its_own_mark(engines, dialect, sql, expected):
    tree = query(sql)
    next(t for t in table_references(tree) if t.name == "pay" and t.alias != "other").meta["only"] = 3
    before = repr(tree)

    def read(table):
        only = table.meta.get("only")
        return f"(select * from x.pay where id = {only})" if only else f'"x"."{table.name}"'

    body = render(tree, dialect, COLUMNS, read).body
    assert sorted(engines[dialect].answer(f"select * from ({body}) as q")[2]) == expected
    assert repr(tree) == before


@pytest.mark.parametrize(
    "sql",
    [
        "select id, trim(s) as s, nullif(g, ' ') as g from x.v where id < 8 and d >= date '2020-01-01' - 40",
        "select year(d) as y, count(*) as n from x.v group by y having n > 1 order by y",
        "select id, row_number() over (partition by g order by id) as place from x.v qualify place = 1",
        "select i as j, j as i from x.v where i > 0",
        "select id as i, i as id from x.v order by i desc limit 2",
        "select upper(emplid) as emplid, count(*) as n from x.pay group by emplid",
        "select dept from x.job j where dt = (select max(dt) from x.job i where i.emplid = j.emplid and fte > 0)",
        "select dept from x.job j where dt = (select max(dt) from x.job k where k.emplid = j.emplid)",
        "select dept from x.job where (emplid, dt) in (select emplid, max(dt) from x.job group by emplid)",
        "select id from x.pay p, x.job j where j.dt = (select max(dt) from x.job where emplid = p.emplid)",
        "select id, date_part('year', d) as y, trunc(n) as whole, date_sub('year', d, e) as age from x.v",
        "select id, (select dept from x.job where job.dt <= pay.dt order by dt desc limit 1) as dept from x.pay",
        "select id from x.v where id in (select id + 1 as next from x.pay group by next having count(*) > 0)",
        "select id from x.pay p anti join x.job j on p.dt = j.dt and fte > 0",
        "select pay.id, dept || '/' || fte as label from x.pay join x.job on pay.emplid = job.emplid",
        "select emplid, id, dept from x.pay join x.job using (emplid)",
        "select id, i / 2 as half, n::integer as whole, d + interval 1 month as later from (select * from x.v) as w",
        "select id from x.v where exists (select 1 from x.pay where pay.id = v.i) and b",
        "select p.id, j.dept from x.pay p asof left join x.job j on p.emplid = j.emplid and p.dt >= j.dt",
        "select g, arg_max(s, id) as s, avg(i) as mean from x.v group by all",
    ],
)
def test_a_source_whose_columns_are_unknown_answers_as_duckdb(engines, scriptdom, sql):
    names, _, rows = engines["duckdb"].answer(sql)
    their_names, _, their_rows = engines["postgres"].answer(render(query(sql), "postgres").sql)
    assert (their_names, comparable(their_rows, False)) == (names, comparable(rows, False))
    assert scriptdom(render(query(sql), "tsql").sql) == []


@pytest.mark.parametrize(
    "value",
    [
        "regexp_replace(s, '[ab]', '-', 'g')",
        "list_transform([i, j], lambda x: x + 1)::varchar",
        "date_diff('week', d, e)",
        "try_cast(s as integer)",
        "{'Key': i}::varchar",
        "median(i) over ()",
        "last_value(i ignore nulls) over (order by id)",
        "date_part('isoyear', d)",
        "(range(id))[2]",
        "md5(s) || hash(i)",
        "s similar to 'a.*'",
        "log(abs(i) + 1) + 2 ** j",
        "date_trunc('decade', d)",
        "strftime(d, '%-d %b %y')",
        "s[2:3]",
        "ts::varchar::timestamp_s::varchar",
        "n::decimal::varchar",
    ],
)
def test_duckdb_runs_what_other_engines_refuse(engines, value):
    sql = f"select id, {value} as value from x.v order by id"
    run = engines["duckdb"].answer
    assert run(render(query(sql), "duckdb").sql) == run(sql)


def test_sql_server_gets_every_cte_at_the_start(scriptdom):
    rendered = render(query("select k from (with a as (select 1 as k) select k from a) as b order by k"), "tsql")
    assert "WITH" not in rendered.body
    assert scriptdom(f"WITH {rendered.ctes} INSERT INTO t SELECT * FROM ({rendered.body}) AS q") == []


def test_sql_server_keeps_the_places_of_wide_decimals():
    sql = render(query("select sum(n) + 0.0001 as a, sum(n) * 0.000001 as b from x.v"), "tsql", COLUMNS).sql
    assert 'CAST(SUM("v"."n") AS DECIMAL(38, 4)) + ' in sql
    assert 'CAST(0.000001 AS DECIMAL(7, 6)) * CAST(SUM("v"."n") AS DECIMAL(30, 2))' in sql


def test_sql_server_sees_blanks_at_the_end_of_text():
    assert """"v"."s" + N'.' = N' .'""" in render(query("select nullif(s, ' ') as s from x.v"), "tsql", COLUMNS).sql


@pytest.mark.parametrize("dialect", ["oracle", "tsql"])
def test_unquoted_names_at_a_source_are_in_upper_case(dialect):
    sql = 'select "Mixed", "kept" as Other, emplid from (select "Mixed", "kept", emplid from ps_job) j'
    rendered = render(query(sql), dialect).sql
    assert re.findall(r'(?:,|SELECT) "(\w+)" AS "(\w+)"', rendered) == [
        ("Mixed", "MIXED"),
        ("kept", "KEPT"),
        ("EMPLID", "EMPLID"),
    ]
    assert re.findall(r'"J"\."(\w+)" AS "(\w+)"', rendered) == [
        ("MIXED", "mixed"),
        ("KEPT", "other"),
        ("EMPLID", "emplid"),
    ]


def test_oracle_gets_nothing_that_it_lacks_before_23ai():
    sql = """select a > 1 as b, year(d) as y, true as t, (select 1) as one from (select a, d from u) as t
             where d >= date '2020-01-02' and a is distinct from 2 group by all except select 1, 2, 3, 4"""
    rendered = render(query(sql), "oracle", read=lambda table: f"sysadm.{table.name}").sql
    assert not re.search(r'TRUE|DISTINCT FROM|YEAR\(|EXCEPT|GROUP BY \d|AS "[TU]"\W*(WHERE|$)|CAST\(\'', rendered)
    assert all(part in rendered for part in ('sysadm.U "U"', "FROM DUAL", " MINUS ", "TO_TIMESTAMP('2020-01-02', "))


def test_a_select_in_the_engines_own_sql_is_not_mended(engines, scriptdom):
    own = query('select i / 2 as "Half", initcap(s) as S from x.v where id = 1 order by "Half"', "postgres")
    names, _, rows = engines["postgres"].answer(render(own, "postgres", COLUMNS, written_in="postgres").sql)
    assert (names, rows) == (["half", "s"], [(3, "Abc")])
    own = query("with a as (select top 3 i / 2 as h from x.v) select h from a order by h", "tsql")
    rendered = render(own, "tsql", read=lambda _: "(select * from x.v)", written_in="tsql")
    assert scriptdom(f"WITH {rendered.ctes} SELECT * FROM ({rendered.body}) AS q") == []
    with pytest.raises(ProjectError, match='`dialect = "tsql"`, so it cannot run on PostgreSQL'):
        render(own, "postgres", written_in="tsql")


@pytest.mark.parametrize("dialect", TARGETS)
@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("select frobnicate(a) from t", "FROBNICATE"),
        ("select median(a) from t", "MEDIAN"),
        ("select try_cast(a as int) from t", "TRY_CAST"),
        ("select a::int[] from t", "casts to that type"),
        ("select regexp_matches(a, 'x') from t", "REGEXP_MATCHES"),
        ("select last_value(a ignore nulls) over () from t", "IGNORE NULLS"),
        ("select count(distinct a) over () from t", "not as a window function"),
        ("select sum(a) over (order by b range 3 preceding) from t", "ROWS frame"),
        ("select date_diff('week', a, b) from t", "the unit must be"),
        ("select interval 1 day as i", "added to a date"),
        ("select a + interval '1 year 2 days' from t", "the unit must be"),
        ("select strftime(a, '%U') from t", "the format may hold only"),
        ("select round(a, b) from t", "written out"),
        ("select 1 from t where (a, b) not in (select a, b from u)", "EXISTS"),
        ("select a from t union by name select a from u", "by name"),
        ("select a from t using sample 10", "sample"),
        ("select a from t limit 10 percent", "PERCENT"),
        ("select a from t as u (a)", "rename the columns"),
        ("select col0 from (values (1))", "VALUES"),
        ("select a from t positional join u", "kind of join"),
        ("select a from t asof right join u on t.a >= u.a", "ASOF"),
        ("select a from t anti join u on t.a = u.a right join w on true", "RIGHT or FULL"),
        ("select a from t, range(t.a)", "RANGE"),
        ("from range(date '2020-01-31', date '2021-01-01', interval 1 month)", "RANGE"),
    ],
)
def test_the_rest_is_refused_by_name(sql, named, dialect):
    with pytest.raises(ProjectError, match=f'^sql/a/b.sql: .*{named}.*`dialect = "{dialect}"`'):
        refuse_unsupported(query(sql), dialect, "sql/a/b.sql")
    refuse_unsupported(query(sql), "duckdb", "sql/a/b.sql")


@pytest.mark.parametrize("dialect", ["postgres", "tsql"])
@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("select f::varchar from x.v", "a double as text"),
        ("select f % 2 from x.v", "floating-point"),
        ("select ts - d from x.v", "date_diff"),
        ("select a // b from unknown", "cast both sides to integers"),
        ("select 1 from x.pay p asof join x.job j on p.dt >= j.dt and p.id + j.fte > 1", "one side"),
        ("select 1 from x.pay p asof join x.job j on p.dt = j.dt", "exactly one inequality"),
        ("select d + interval (n) day from x.v", "cast the count"),
        ("select (with q as (select v.i as k) select k from q) from x.v", "in a CTE"),
        pytest.param(f"select {' + '.join('i' * 500)} from x.v", "nested too deeply", id="deep"),
        ("select v.missing from x.v", "missing"),
    ],
)
def test_what_only_types_reveal_is_refused_on_rendering(sql, named, dialect):
    with pytest.raises(ProjectError, match=named):
        render(query(sql), dialect, COLUMNS)
