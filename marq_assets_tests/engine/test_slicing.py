"""A slice changes the cost, never the result: each query is held to a plain run of itself after random changes."""

import random
from collections import Counter

import duckdb
import pytest

from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.query import ModelQuery

# Each query gives `k`, the slice, and `v`; and then which of its tables must be narrowed.
QUERIES = {
    "select k, sum(v) as v from st.a group by k": "a",
    "select a.k, b.v from st.a join st.b on b.k = a.k": "ab",
    "select k, b.v from st.a left join st.b using (k)": "ab",
    "select b.k, a.v from st.a left join st.b on b.k = a.k": "",
    "select a.k, b.v from st.a left join st.b on b.k = a.j": "a",
    "select a.k, b.v from st.a right join st.b on b.k = a.k": "",
    "select coalesce(a.k, b.k) as k, b.v from st.a full join st.b on b.k = a.k": "",
    "select a.k, b.v from st.a, st.b where a.k = b.k or a.v = b.v": "a",
    "select a.k, b.v from st.a join st.b on b.k is not distinct from a.k": "ab",
    "select a.k, c.v from st.a left join st.b on b.k = a.k join st.b as c on c.k is not distinct from b.k": "ab",
    "select a.k, b.id as v from st.a asof join st.b on b.k = a.k and a.id >= b.id": "ab",
    "select a.k, b.id as v from st.a asof join st.b on b.j = a.j and a.id >= b.id where b.k = a.k": "a",
    "select a.k, a.v from st.a anti join st.b on b.k = a.k and b.v = a.v": "ab",
    "select k, v from st.a where not exists (select 1 from st.b where b.k = a.k and b.v > a.v)": "ab",
    "select k, (select max(v) from st.b where b.j = a.k) as v from st.a": "ab",
    "select k, (select max(a.v) from st.b as a where a.k = a.j) as v from st.a": "a",
    "select k, v from st.a where k in (select j from st.b)": "a",
    "select k, sum(v) over (partition by k, j) as v from st.a": "a",
    "select k, sum(v) over w as v from st.a window w as (partition by j)": "",
    "select k, v from st.a qualify row_number() over (order by id) <= 9": "",
    "select a.k, count(*) over (partition by b.k) as v from st.a left join st.b on b.k = a.k": "",
    "select distinct on (j) k, v from st.a order by j, id": "",
    "select k, v from (select k, v from st.a order by id limit 9)": "",
    "select k, sum(v) as v from st.a group by rollup (k)": "",
    "select k, v from st.a union all select j, v from st.b": "ab",
    "select k, v from st.a except select 1, v from st.b": "a",
    "select k + 1 as k, v from st.a": "",
    "select x.k, x.v from (select j, v from st.a) as x (k, v)": "a",
    "with c as (select k, j, v from st.a) select c.k, d.v from c join c as d on d.k = c.k": "a",
    "with c as (select k, j, v from st.a) select c.k, d.v from c join c as d on d.k = c.j": "",
    "with c as (select k, v from st.a) select k, v - (select max(v) from c) as v from c": "",
    "with c as (select k, v from st.a), d as (select max(v) as top from c) select k, top as v from c, d": "",
    "select a.k, b.v from st.a join st.b on b.t = a.k": "a",
    "select a.k, x.v from st.a, lateral (select max(v) as v from st.b where b.k = a.k) as x": "ab",
}


@pytest.fixture
def queried(embedded):
    site = embedded
    for name in "ab":
        site.source(f"create table {name} (id int, k int, j int, v int, t text)")
        site.stage(f"st.{name}", f"select id, k, j, v, t from {name}", max_deletes=1)
    for number, query in enumerate(QUERIES):
        counted = f"select k, v, count(*) as n from ({query}) as q group by k, v"
        site.model(f"dw.q{number}", counted, key=["k", "v"], slice="k")
    return site


@pytest.mark.promise_on_duckdb
def test_sliced_results_equal_plain_ones_and_tables_are_narrowed_where_tied(queried):
    site, dice = queried, random.Random(1)
    for night in range(9):
        for _ in range(2 if night else 50):
            table, id_ = "ab"[night % 2] if night else dice.choice("ab"), dice.randrange(20)
            k, j, v = (dice.choice(["null", *range(5)]) for _ in range(3))
            row = (
                f"insert into {table} values ({id_}, {k}, {j}, {v}, '0{dice.randrange(5)}')"
                if dice.random() < 0.8
                else ""
            )
            site.source(f"delete from {table} where id = {id_}; {row}")
        site.run()
        with duckdb.connect() as plain, site.engine() as engine:
            plain.execute(f"attach '{site.root / 'src.duckdb'}' as st (read_only)")
            for number, query in enumerate(QUERIES):
                stored = {(k, v): n for k, v, n in engine.warehouse.rows(f"select k, v, n from dw.q{number}")}
                assert stored == Counter(plain.sql(query).fetchall()), query
    with site.engine() as engine:
        inputs, narrowed = Inputs(engine.project, engine.warehouse.sql, engine.states(), site.now.date()), {}
        for number, query in enumerate(QUERIES):
            model = ModelQuery(engine.project.table(f"dw.q{number}"), inputs)
            narrowed[query] = "".join(
                sorted(model.leaves[leaf].table for leaf in model.tied(inputs.state(model.model.name)))
            )
    assert narrowed == QUERIES


def test_a_table_tied_to_the_years_column_recomputes_only_its_dates(site):
    site.source("create table person (id int); create table period (id int)")
    for name in ("person", "period"):
        site.stage(f"st.{name}", f"select id from {name}", max_deletes=1)
    pairs = "select person.id as k, period.id as y from st.person cross join st.period"
    site.model("dw.pairs", pairs, key=["k", "y"], slice="k", year="y")
    site.run()
    site.source("insert into person values (1), (2); insert into period values (2020), (2021)")
    assert site.run().counts("dw.pairs") == (4, 0, 0)
    site.source("update person set id = 3 where id = 2; update period set id = 2022 where id = 2021")
    night = site.run()
    assert (night.load("dw.pairs").method, night.counts("dw.pairs")) == ("slices", (3, 0, 3))
    assert site.rows("select k, y from dw.pairs order by k, y") == [(1, 2020), (1, 2022), (3, 2020), (3, 2022)]
