import json
import random
from datetime import timedelta

import pytest

from marq_assets.audit.freeze import freeze
from marq_assets.demo import university
from marq_assets_tests.audit.star import build, everything, models
from marq_assets_tests.shipped.sites import FOUNDED, University

pytestmark = pytest.mark.slow_on_postgres


def assert_each_night_is_found_again(site, held):
    for number, (moment, tables) in enumerate(held.items()):
        with site.engine() as engine:
            freeze(engine, f"n{number}", moment)
        for table, rows in models(site, f"n{number}_").items():
            assert (list(rows - tables[table])[:3], list(tables[table] - rows)[:3]) == ([], []), (moment, table)


@pytest.mark.promise_on_duckdb
def test_each_of_ten_nights_frozen_afterwards_is_what_the_warehouse_held(site):
    build(site)
    dice, held = random.Random(3), {}
    for night in range(10):
        site.run(allow_deletes=True)
        held[site.now] = models(site)
        a, b, c = (f"'E{number}'" for number in dice.sample(range(1, 5), 3))
        site.source(
            f"delete from person where emplid = {a}; update person set name = 'n{night}' where emplid = {b}; "
            f"update person set effdt = effdt - 1 where emplid = {b} and effdt > '2022-01-01'; "
            f"insert into person values ({c}, date '2024-04-2{night}' + {dice.choice([0, 40])}, 'm{night}', {a}); "
            f"insert into pay values ({10 + night}, {c}, '2024-05-01', {night}); "
            f"delete from pay where id = {dice.randrange(10 + night)}; "
            f"update pay set paid_on = paid_on - 400, amount = amount + 1 where emplid = {a}"
        )
    assert len({str(sorted(map(str, tables["dm.fact_pay"]))) for tables in held.values()}) == 10
    assert_each_night_is_found_again(site, held)


@pytest.mark.slow
def test_so_is_each_of_ten_nights_of_the_university(tmp_path, marq):
    university.found(tmp_path, employees=80, seed=1, day=FOUNDED)
    site, held = University(tmp_path), {}
    for night in range(10):
        if night:
            university.play_night(tmp_path)
        site.tonight()
        held[site.now] = models(site)
    assert_each_night_is_found_again(site, held)
    assert marq(site, "verify").status == 0


def test_a_freeze_outlasts_runs_and_changes_of_type_until_it_is_dropped(site, marq):
    build(site).model("olap.raw", "select id, amount from st.pay", "view")
    site.run()
    held, before = models(site), everything(site)
    assert marq(site, "freeze", "Census", "--as-of", "2024-06-01T17:00-05:00").status == 0
    assert {name: rows for name, rows in everything(site).items() if rows != before.get(name)}.keys() == {
        "etl.freezes",
        "etl.table_state",  # which version of each model is frozen
        *(f"census_{name}" for name in held),
    }
    site.source("alter table pay alter amount type decimal(14, 4); update pay set amount = 0.0001")
    site.source("delete from person where emplid = 'E1'")
    site.run(full=True)
    assert models(site, "census_") == held != models(site)
    (listed,) = json.loads(marq(site, "freeze", "--list", "--json").out)
    assert (listed["freeze"], listed["as_of"], listed["tables"]) == ("census", "2024-06-01T22:00:00", 5)
    assert "exists already" in marq(site, "freeze", "census", "--as-of", "2024-06-03").err
    assert marq(site, "freeze", "census", "--drop").status == 0
    assert everything(site).keys() == before.keys()
    assert marq(site, "freeze", "--list").out == "There are no freezes.\n"


def test_it_builds_todays_models_on_the_date_of_then(site):
    build(site).run()
    first = site.now
    site.source("delete from person where emplid = 'E1'")
    site.model("dm.dim_new", "select emplid, max(name) as name from st.person group by 1", "dimension", key="emplid")
    site.run(now=first + timedelta(days=9))
    with site.engine() as engine:
        freeze(engine, "f", first + timedelta(days=3))  # no load on that day, by which Cy had become Cyd
    assert site.rows("select name from f_olap.names where name is not null order by 1") == [
        ("Ada",),
        ("Cyd",),
        ("Rob",),
    ]
    assert site.value("select max(stated_on) from f_olap.total") == first.date() + timedelta(days=3)
    numbers = "select emplid, new_key from {}dm.dim_new where emplid <> 'E1' order by 1"
    assert site.rows(numbers.format("f_")) == site.rows(numbers.format(""))
    assert site.value("select count(distinct new_key) from f_dm.dim_new") == 4


def test_a_model_that_fails_leaves_nothing(site, marq):
    build(site).run()
    site.model("olap.zz", "select emplid, amount from dm.fact_pay", key="emplid")
    before = everything(site)
    ended = marq(site, "freeze", "f", "--as-of", "2024-06-02")
    assert (ended.status, "Nothing was frozen, since olap.zz" in ended.err) == (1, True)
    assert everything(site) == before


def test_wrong_calls(embedded, marq):
    site = build(embedded)
    assert "never been loaded" in marq(site, "freeze", "f", "--as-of", "2024-06-02").err
    site.run()
    site.edit("create schema mine_dm; create table mine_dm.notes (n integer)")
    before = everything(site)
    for *call, words in [
        ("f", "--as-of", "2024-06-01T20:59", "before the first load of st.pay"),
        ("f", "--as-of", "2999-01-01", "in the future"),
        ("f", "--as-of", "1/11/2024", "not a time"),
        ("mine", "--as-of", "2024-06-02", "mine_dm, which is in use"),
        ('a"; drop', "--as-of", "2024-06-02", "cannot begin the name"),
        ("x" * 60, "--as-of", "2024-06-02", "cannot begin the name"),
        ("mine", "--drop", "no freeze `mine`"),
        ("f", "Give one of"),
        ("--drop", "Give one of"),
    ]:
        ended = marq(site, "freeze", *call)
        assert (ended.status, words in ended.err) == (2, True), (call, ended.err)
    assert everything(site) == before
