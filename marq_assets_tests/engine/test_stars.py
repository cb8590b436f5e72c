"""Dimensions, and facts' keys to them."""

from datetime import date, datetime

import pytest

VERSIONS = (
    "select site_key, effective_from, effective_to, city, name, is_current, deleted_at from dm.dim_site "
    "where code = 'HR' order by 2"
)
JAN, JUNE, SEPTEMBER = date(2023, 1, 1), date(2023, 6, 1), date(2023, 9, 1)


@pytest.fixture
def star(site):
    site.source(
        "create table site (code text, effdt date, city text, name text); create table pay (id int, code "
        "text, paid_on date); "
        "insert into site values ('HR', '2023-01-01', 'Oslo', 'A'), ('HR', '2023-03-01', 'Oslo', 'B'), "
        "('HR', '2023-06-01', 'Bern', 'C'), ('HR', '2024-06-03', 'Bern', 'D'), ('IT', '2023-01-01', 'Rome', 'E'); "
        "insert into pay values (1, 'HR', '2020-01-01'), (2, 'HR', '2023-06-01'), (3, 'HR', '2023-10-01'), "
        "(4, 'hr ', '2023-10-01'), (5, 'HR', null), (6, 'NEW', '2023-10-01'), (7, null, '2023-10-01'), (8, "
        "'HR', '9999-12-31')"
    )
    site.stage("st.site", "select code, effdt, city, name from site", ["code", "effdt"])
    site.stage("st.pay", "select id, code, paid_on from pay")
    site.model(
        "dm.dim_site",
        "select code, effdt, city, name from st.site",
        "dimension",
        key="code",
        effective="effdt",
        overwrite="name",
        slice="code",
    )
    lookups = {"site_key": {"dimension": "dm.dim_site", "on": ["code"], "at": "paid_on"}}
    site.model("dm.fact", "select id, code, paid_on from st.pay", "fact", key="id", slice="id", lookups=lookups)
    site.run()
    return site


def keys(site):
    return [key for (key,) in site.rows("select site_key from dm.fact order by id")]


def test_versions_collapse_and_facts_find_the_one_in_force(star):
    assert star.rows(VERSIONS) == [(1, JAN, JUNE, "Oslo", "C", 0, None), (2, JUNE, date.max, "Bern", "C", 1, None)]
    assert keys(star) == [1, 2, 2, -1, -1, -1, -1, 2]
    unknown = "select code, effective_from, effective_to, is_current from dm.dim_site where site_key = -1"
    assert star.rows(unknown) == [(None, date(1900, 1, 1), date.max, 1)]


def test_the_date_alone_moves_overwritten_columns_and_the_current_flag(star):
    star.source("insert into site values ('IT', '2024-06-05', 'Graz', 'E')")
    assert star.run().counts("dm.fact") == (0, 0, 0)
    star.run()
    assert star.bag("select name from dm.dim_site where code = 'HR'") == {("D",): 2}
    for city in ("Rome", "Graz"):
        star.run()
        assert star.rows("select city from dm.dim_site where code = 'IT' and is_current = 1") == [(city,)]


def test_a_late_member_rekeys_its_facts_without_running_their_select(star):
    star.source("insert into site values ('NEW', '2024-01-01', 'Nice', 'F')")
    load = star.run().load("dm.fact")
    assert (load.rows_read, load.updated, keys(star)[5]) == (0, 1, 4)


def test_a_moved_start_empties_the_old_version_and_reuses_no_key(star):
    star.source("update site set effdt = '2023-09-01' where effdt = '2023-06-01'")
    assert star.run().counts("dm.fact") == (0, 3, 0)
    assert [row[:3] for row in star.rows(VERSIONS)] == [(1, JAN, SEPTEMBER), (2, JUNE, JUNE), (4, SEPTEMBER, date.max)]
    assert keys(star)[:3] == [1, 1, 4]
    star.source("update site set effdt = '2023-06-01' where effdt = '2023-09-01'")
    star.run(full=True)
    assert keys(star)[:3] == [1, 2, 2]


def test_a_deleted_member_stays_with_its_facts_until_it_returns(star):
    before, keyed = star.rows(VERSIONS), keys(star)
    star.source("create table spare as select * from site where code = 'HR'; delete from site where code = 'HR'")
    star.run(now=(gone := datetime(2024, 6, 2, 1)))
    star.run(now=datetime(2024, 6, 2, 2), full=True)
    assert (star.rows(VERSIONS), keys(star)) == ([(*row[:-1], gone) for row in before], keyed)
    star.source("insert into site select * from spare")
    star.run(now=datetime(2024, 6, 2, 3))
    assert star.rows(VERSIONS) == before


def test_a_dropped_dimension_orphans_no_fact(star):
    star.edit("drop table dm.dim_site")
    assert star.run().check("dm.fact", "orphans").passed
    assert keys(star)[:3] == [4, 5, 5]


@pytest.mark.parametrize(
    ("effdt", "words"), [("date '2023-01-01'", "code = 'HR'"), ("nullif(effdt, date '2023-03-01')", "NULL")]
)
def test_a_member_needs_one_dated_row_a_day(star, effdt, words):
    star.model(
        "dm.dim_site", f"select code, {effdt} as effdt, city from st.site", "dimension", key="code", effective="effdt"
    )
    assert words in star.attempt().errors


def test_a_type_1_dimension_takes_deleted_at_from_its_select(site):
    site.source(
        "create table t (id int, name text, ended timestamp); insert into t values (1, 'a', null), (null, "
        "'b', '2024-01-01')"
    )
    site.stage("st.t", "select id, name, ended from t")
    site.model("dm.dim_t", "select id, name, ended as deleted_at from st.t", "dimension", key="id")
    site.model(
        "dm.fact", "select id from st.t", "fact", key="id", lookups={"t_key": {"dimension": "dm.dim_t", "on": ["id"]}}
    )
    site.run()
    site.source("update t set name = 'c' where id = 1")
    assert site.run().counts("dm.dim_t") == (0, 1, 0)
    joined = "select name, effective_from, deleted_at from dm.fact join dm.dim_t using (t_key) order by name"
    assert site.rows(joined) == [("b", date(1900, 1, 1), datetime(2024, 1, 1)), ("c", date(1900, 1, 1), None)]
