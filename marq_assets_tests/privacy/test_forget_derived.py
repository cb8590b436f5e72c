"""Markers are planted in one person's rows, and sought afterwards in everything that marq wrote."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from marq_assets.engine import RunOptions, Watcher
from marq_assets.lifecycle.environments import run_environment
from marq_assets.state.tables import write_state
from marq_assets_tests.harness import Site
from marq_assets_tests.privacy.traces import traces

HER = "E77123"


def forget(site, marq, *options):
    ended = marq(site, "forget", "--column", "emplid", HER, "--yes", "--json", *options)
    assert ended.status == 0, ended.out
    return json.loads(ended.out)


def staff(site):
    site.source(
        "create table emp (emplid text, name text, mgr text, dept text); insert into emp values "
        f"('{HER}', 'Zora Quill', null, 'D1'), ('E2', 'Bob', '{HER}', 'D1'), ('E3', 'Cy', '{HER}', 'D2')"
    )
    site.stage("s.emp", "select emplid, name, mgr, dept from emp", "emplid", max_deletes=1)
    site.model(
        "m.dim_person",
        "select stage_source || '-' || emplid as person_id, name from s.emp",
        "dimension",
        key="person_id",
    )
    site.model("m.dept", "select dept, string_agg(emplid, ',') as members from s.emp group by dept", key="dept")
    return site


BOSSES = "select e.emplid, b.name as manager_name from s.emp e left join s.emp b on b.emplid = e.mgr"


@pytest.mark.slow_on_postgres
def test_derived_values_go_from_retained_members_feeds_and_freezes(site, marq):
    staff(site)
    feed = "select person_id, name from m.dim_person where person_key <> -1"
    site.model("m.feed", feed, key="person_id", export="feed.csv")
    site.model("m.boss", BOSSES, key="emplid")
    site.model("m.dim_boss", BOSSES, "dimension", key="emplid")
    site.run()
    assert marq(site, "freeze", "f", "--as-of", site.now).status == 0
    site.source("delete from emp where emplid = 'E3'")
    site.run()
    site.source(f"delete from emp where emplid = '{HER}'")
    site.run()
    numbers = site.bag(f"select emplid, boss_key, deleted_at from m.dim_boss where emplid <> '{HER}'")
    assert traces(site, "Zora") >= {"m.dim_person", "m.dim_boss", "feed.csv", "f_m.boss", "f_m.feed", "f_m.dim_boss"}

    told = forget(site, marq)
    assert (traces(site, "Zora", "Quill"), traces(site, HER), told["uncleared"]) == (
        set(),
        {"s.emp", "s_psa.emp", "s_psa.emp__closed"},
        [],
    )
    assert {found["column"] for found in told["remains"]} == {"mgr"}
    assert site.bag("select dept, members from f_m.dept") == Counter([("D1", "E2"), ("D2", "E3")])
    assert site.bag("select emplid, manager_name from f_m.boss") == Counter([("E2", None), ("E3", None)])
    assert site.bag("select name from f_m.feed") == site.bag("select name from m.feed") == Counter([("Bob",), ("Cy",)])
    assert site.bag("select emplid, boss_key, deleted_at from m.dim_boss where boss_key <> -1") == numbers
    site.run()
    assert marq(site, "verify").status == 0


@pytest.mark.promise
def test_a_frozen_table_whose_file_has_changed_is_searched_and_listed(embedded, marq):
    site = staff(embedded)
    site.model("m.boss", BOSSES, key="emplid")
    site.run()
    marq(site, "freeze", "f", "--as-of", site.now)
    with site.engine() as engine:  # as in a freeze that an earlier release made
        for name, state in engine.states().items():
            write_state(engine.warehouse, name, replace(state, frozen={}))
    site.model("m.dept", "select dept, min(emplid) || '!' as members from s.emp group by dept", key="dept")
    site.source(f"delete from emp where emplid = '{HER}'; update emp set mgr = null")
    site.run()
    site.edit("create index by_name on s.emp (name); comment on table s.emp is 'staff'; create macro one() as 1")
    told = forget(site, marq, "--also", "mgr")
    assert b"Zora" not in (site.root / "warehouse.duckdb").read_bytes()
    about = "select comment, index_count, one() from duckdb_tables() where schema_name = 's' and table_name = 'emp'"
    assert site.rows(about) == [("staff", 1, 1)]
    assert [(place["place"], place["cure"]) for place in told["uncleared"]] == [("f_m.dept", "marq freeze f --drop")]
    assert site.bag("select dept, members from f_m.dept") == Counter([("D1", None), ("D2", "E3")])
    assert traces(site, HER, "Zora") == set()


@pytest.mark.promise
def test_every_other_store_is_cleared_or_listed(embedded, marq):
    site = staff(embedded)
    site.settings = 'mask_key = "a long key"'
    site.warehouse_settings = {"publish": {"path": "reports.duckdb", "tables": ["m.*"]}}
    site.source(
        f"update emp set mgr = null; create table swipe as from (values ('{HER}', 'Zora'), ('E2', 'B')) t (emplid, n)"
    )
    site.stage("s.swipe", "select emplid, n from swipe", None, keyless=True)
    site.stage("s.hidden", "select emplid, n from swipe", "emplid", mask={"emplid": "hash"})
    site.edit(f"create schema x; create table x.card as select '{HER}' as emplid")
    site.write("x.card", 'kind = "external"', "select emplid from x.card")
    site.write("m.proc", 'kind = "procedure"\ndepends_on = ["m.dept"]', "select 1")
    site.model("m.old", "select emplid, upper(name) as name from s.emp", key="emplid")
    site.run()
    (site.root / "sql/m/old.sql").unlink()
    first = site.now
    site.source("update emp set name = 'Zora Undone' where name like 'Zora%'")
    site.run()
    assert marq(site, "undo", "s.emp", "--to", first, "--yes").status == 0
    site.model("m.trial", "select md5(emplid) as id, name from s.emp", key="id")
    assert all(
        result.ok for result in run_environment(site.project, "dev", RunOptions(), site.project.tables, Watcher())
    )
    assert traces(site, "Zora") >= {
        "reports.duckdb",
        "dev_m.trial",
        "s_psa.emp__undone",
        "s.swipe",
        "s.hidden",
        "m.old",
    }

    told = forget(site, marq)
    assert (traces(site, "Zora"), traces(site, HER), told["environments"]) == (set(), {"x.card"}, ["dev"])
    assert {place["place"] for place in told["uncleared"]} == {"m.old", "m.proc", "x.card"}


def random_models(dice):
    """Each takes `id`, `grp` and `txt` from others, and gives the same three."""
    shapes = [
        "select id, grp, upper(txt) as txt from {a}",
        "select md5(id) as id, grp, reverse(reverse(txt)) || id as txt from {a}",
        "select grp as id, grp, string_agg(txt, '+' order by txt) as txt from {a} group by grp",
        "select grp as id, grp, max(id) || max(txt) as txt from {a} group by grp",
        "select id, grp, lead(txt, 1, '') over (partition by grp order by id) as txt from {a}",
        "select a.id, a.grp, coalesce((select max(b.txt) from {b} as b where b.grp = a.grp), '') as txt from {a} as a",
        "select txt as id, min(grp) as grp, 'n' || count(*) as txt from {a} group by txt",
    ]
    readable = ["(select emplid as id, dept as grp, name as txt from s.emp)"]
    for number in range(5):
        kind, name = dice.choice(["table", "dimension", "dimension", "view"]), f"m.t{number}"
        yield name, dice.choice(shapes).format(a=dice.choice(readable[-2:]), b=dice.choice(readable)), kind
        readable.append(f"(select id, grp, txt from {name} where id is not null)")


@pytest.mark.parametrize(
    "seed",
    [
        *(pytest.param(n, marks=pytest.mark.promise) for n in range(1, 2)),
        *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 12)),
    ],
)
def test_no_marker_is_left_under_random_models(tmp_path, marq, seed):
    site, dice = Site(tmp_path), random.Random(seed)
    site.source("create table emp (emplid text, name text, dept text)")
    site.stage("s.emp", "select emplid, name, dept from emp", "emplid", max_deletes=1)
    models = list(random_models(dice))
    for name, select, kind in models:
        site.model(name, select, kind, key="id", export=f"out/{name}.parquet" if kind == "table" else None)
    for night in range(4):
        people = [*dice.sample(["E1", "E2", "E3", "E4"], 3), *[HER] * (night != dice.choice([2, 3]))]
        rows = (
            f"('{p}', '{'zzmark' if p == HER else 'n'}{dice.randrange(3)}', 'D{dice.randrange(2)}')" for p in people
        )
        site.source(f"delete from emp; insert into emp values {', '.join(rows)}")
        site.run()
        if night == 1:
            assert marq(site, "freeze", "f", "--as-of", site.now).status == 0
    others = site.bag(f"from s_psa.emp where emplid <> '{HER}'")
    site.source(f"delete from emp where emplid = '{HER}'")
    assert forget(site, marq)["uncleared"] == []
    digest = site.value(f"select md5('{HER}')")
    assert (traces(site, HER, "zzmark", digest), site.bag("from s_psa.emp")) == (set(), others), models
    site.run()
    assert marq(site, "freeze", "g", "--as-of", "2024-06-02T21:00").status == 0
    assert (marq(site, "verify").status, traces(site, HER, "zzmark", digest)) == (0, set())
