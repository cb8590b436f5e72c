"""What each `compare` mode finds, and how little it reads."""

import pytest

from marq_assets.sources.base import Hashes, SourceError
from marq_assets_tests.engine.meddling import meddling

LIVE = "select id, val from st.t where stage_deleteflag = 0"


def filled(site, rows=2000, **header):
    site.source(
        "create table t as select cast(n as int) as id, 0 as val, date '2020-01-01' + cast(n % 1800 as int) as day, "
        "timestamp '2023-01-01' as created, cast(null as timestamp) as changed, 'in' as kind "
        f"from generate_series(1, {rows}) as g (n); create table t_log (id int)"
    )
    site.stage(
        "st.t",
        "select id, val, day, created, changed from t",
        **{"changed_at": ["created", "changed"], "year": "day"} | header,
    )
    site.run()
    return site


def assert_exact(site):
    assert sorted(site.rows(LIVE)) == sorted(site.source("select id, val from t"))


def test_checksums_find_what_stamps_cannot_and_read_little(site):
    filled(site, 50_000)
    site.source(
        "update t set val = 1 where id % 1000 = 1; update t set val = 2, changed = '2024-06-02' where id % 1000 = 2; "
        "update t set val = 3, changed = '2099-01-01' where id = 3; delete from t where id = 4; "
        "insert into t values (-1, 0, null, '2001-01-01', null, 'in'), (-2, 0, null, null, null, 'in')"
    )
    night = site.run()
    assert night.counts("st.t") == (2, 101, 1)
    assert night.load("st.t").rows_read < 0.03 * 50_000
    assert_exact(site)
    assert site.run().load("st.t").rows_read == 1  # the one stamped decades ahead


def test_edits_that_offset_each_other_are_both_found(site):
    filled(site, 10)
    site.source("update t set val = id")
    site.run()
    site.source("update t set val = 11 - id")
    assert site.run().counts("st.t") == (0, 10, 0)


@pytest.mark.parametrize(("compare", "old_delete"), [("keys", True), ("window", False)])
def test_stamped_changes_are_found_after_a_long_gap_whatever_the_clock(site, compare, old_delete):
    filled(site, compare=compare, refresh_days=0)
    site.source(
        "update t set val = 1, changed = '2024-06-01 09:05' where id = 1; "  # twelve hours behind UTC
        "update t set val = 1, changed = '2099-01-01' where id = 2; update t set val = 1 where id = 3; "
        "insert into t values (-1, 0, '2020-05-05', '2024-06-03', null, 'in'); delete from t where id in (4, 1500)"
    )
    site.now = site.now.replace(month=8)
    site.source("delete from t where id = 1600")
    assert site.run().counts("st.t") == (1, 2, 2 + old_delete)
    assert site.value("select val from st.t where id = 3") == 0
    assert site.run(find_deletes=True).counts("st.t") == (0, 0, int(not old_delete))
    site.run(full=True)
    assert_exact(site)


def test_a_logged_delete_is_confirmed_at_the_source(site):
    filled(site, compare="window", delete_log="select id from t_log")
    site.source("delete from t where id = 1; insert into t_log values (1), (2), (-5)")
    assert site.run().counts("st.t") == (0, 0, 1)
    assert_exact(site)


def test_a_counter_is_refused_as_a_stamp(embedded):
    embedded.source("create table t as select 1 as id, 1 as version")
    embedded.stage("st.t", "select id, version from t", changed_at="version")
    assert "version" in embedded.attempt().errors


@pytest.mark.parametrize("compare", ["checksum", "keys", "full"])
def test_a_row_that_stops_matching_is_stored_once_more_and_not_deleted(site, compare):
    filled(site, 10, where="kind = 'in' and id <= 8", compare=compare)
    site.source("update t set kind = 'out', val = 1 where id = 1; delete from t where id = 2")
    assert site.run().counts("st.t") == (0, 1, 1)
    site.source("update t set val = 2 where id in (1, 9)")
    assert site.run().counts("st.t") == (0, 0, 0)
    assert dict(site.rows(LIVE)) == {1: 1} | dict.fromkeys(range(3, 9), 0)
    site.stage("st.t", "select id, val, day, created, changed from t", year="day", compare=compare)
    site.run()
    assert_exact(site)


def test_leaving_the_selects_own_where_is_a_delete(embedded):
    filled(embedded, 10)
    embedded.stage("st.t", "select id, val, day, created, changed from t where id > 1")
    assert embedded.run().counts("st.t") == (0, 0, 1)


@pytest.mark.parametrize("year", [2020, 2023])
def test_a_row_that_changes_year_is_moved_by_a_run_of_either(site, year):
    filled(site)
    site.source("update t set day = '2023-03-03' where id = 1; update t set val = 1 where id = 400")
    assert site.run(years=year).counts("st.t") == (0, 1, 0)
    assert site.run().counts("st.t") == (0, 1, 0)
    assert_exact(site)


def test_the_first_and_last_partitions_hold_the_strays(site):
    site.source(
        "create table t (id int, day date); insert into t values (1, '1950-01-01'), (2, null), (3, "
        "'2150-01-01'), (4, '2022-12-31')"
    )
    site.stage("st.t", "select id, day from t", year="day")
    for year, ids in ((2024, [3]), (2021, [3]), (2020, [1, 2, 3]), (2022, [1, 2, 3, 4])):
        site.run(years=year)
        assert site.rows("select id from st.t order by 1") == [(n,) for n in ids]


def test_a_full_run_rereads_only_from_the_cutoff(embedded):
    site = filled(embedded, year_cutoff=2023)
    site.source("update t set val = 1")
    recent = site.source("select count(*) from t where day >= '2023-01-01'")[0][0]
    load = site.run(full=True).load("st.t")
    assert (load.rows_read, load.updated, load.deleted) == (recent, recent, 0)
    site.run()
    assert_exact(site)


@pytest.mark.parametrize("compare", ["checksum", "full"])
def test_a_row_that_one_scan_misses_is_not_deleted(embedded, compare):
    site = filled(embedded, compare=compare)
    site.source("update t set val = 1 where id = 7")

    def miss_it_once(reader):
        rows, reader.one_snapshot = reader.rows, False
        reader.rows = lambda wanted, hashes: (
            b if wanted.keys else b.filter(b["id"] != 7) for b in rows(wanted, hashes)
        )

    assert site.run(sources=meddling(site, miss_it_once)).counts("st.t") == (0, 1, 0)


def test_a_row_that_changes_after_its_checksum_is_seen_next_time(postgres, embedded):
    embedded.sources["SRC"]["url"] = postgres.new_database()
    site = filled(embedded)
    site.source("update t set val = 1 where id = 7")

    def change_meanwhile(reader):
        sums = reader.sums
        reader.sums = lambda *arguments: (list(sums(*arguments)), site.source("update t set val = 2 where id = 7"))[0]

    site.run(sources=meddling(site, change_meanwhile))
    site.run()
    assert_exact(site)


def test_a_source_that_refuses_checksums_is_read_in_full(embedded):
    site = filled(embedded)
    site.source("delete from t where id = 7")

    def refuse(reader):
        rows = reader.rows

        def plain(wanted, hashes):
            if hashes is not Hashes.NONE:
                raise SourceError("No such function.")
            return rows(wanted, hashes)

        reader.rows, reader.sums = plain, lambda wanted, _, hashes: plain(wanted, hashes)

    load = site.run(sources=meddling(site, refuse)).load("st.t")
    assert (load.method, load.deleted) == ("full", 1)
    assert "No such function" in load.warnings[0]
