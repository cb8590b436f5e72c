"""Each built-in check can fail, and a failed `error` check holds back what is downstream."""

from datetime import timedelta

import pytest

from marq_assets.checks import running
from marq_assets.engine import RunOptions
from marq_assets.modeling.inputs import Inputs
from marq_assets_tests.engine.meddling import meddling


def starred(site, fact_year=None, **header):
    site.source(
        "create table t as select cast(n as int) as id, 1 as val, cast(2020 + n % 4 as int) as y "
        "from generate_series(1, 400) as g (n)"
    )
    site.stage("st.t", "select id, val, y from t", year="y", **header)
    site.model(
        "dm.dim_t", "select id, date '2020-01-01' as effdt, val from st.t", "dimension", key="id", effective="effdt"
    )
    lookups = {"t_key": {"dimension": "dm.dim_t", "on": ["val"], "at": "day"}}
    select = "select id, val, y, date '2021-01-01' as day from st.t"
    site.model("dm.fact", select, "fact", key="id", year=fact_year, lookups=lookups)
    return site


def failing(night):
    return {f"{check.table} {check.name}" for result in night.values() for check in result.checks if not check.passed}


def test_a_failed_error_check_holds_back_later_runs_until_it_passes(site):
    starred(site, checks={"positive": {"sql": "select id, val from st.t where val < 0", "severity": "error"}})
    assert failing(site.run()) == set()
    site.source("update t set val = -1 where id = 7")
    finding = site.attempt().check("st.t", "positive").finding
    assert (finding.failures, finding.sample) == (1, [{"id": "7", "val": "-1"}])
    held = site.attempt("dm.fact")["dm.fact"]
    assert held.held_back and "`positive` of st.t" in held.error
    assert site.value("select min(val) from dm.fact") == 1
    site.source("delete from t where id = 7")
    assert site.run().counts("dm.fact") == (0, 0, 1)


def test_a_warning_or_a_check_that_cannot_run_blocks_nothing(embedded):
    night = starred(embedded, checks={"any": "select id from st.t", "broken": "select nope from st.t"}).run()
    assert night.check("st.t", "any").finding.failures == 400
    assert "nope" in night.check("st.t", "broken").finding.message
    assert night.counts("dm.fact") == (400, 0, 0)


def test_a_passing_check_runs_again_only_when_what_it_reads_changes(embedded, monkeypatch):
    looks, look = [], running._offending_rows
    monkeypatch.setattr(running, "_offending_rows", lambda *arguments: looks.append(1) or look(*arguments))
    site = starred(embedded, checks={"positive": "select id from st.t where val < 0"})
    site.run()
    site.run()
    assert len(looks) == 1
    site.source("update t set val = 2 where id = 1")
    site.run()
    assert len(looks) == 2


def test_years_never_loaded_or_not_lately(site):
    night = starred(site).run(years=(2020, 2022))
    assert night.check("dm.fact", "upstream_years").finding.sample == [{"table": "st.t", "years": "2023, 2024"}]
    assert failing(site.run()) == set()
    assert failing(site.run(years=2020, now=site.now + timedelta(days=2))) == {"st.t freshness"}


def test_a_rebuilt_dimension_leaves_orphans_until_every_year_has_run(site):
    starred(site, fact_year="y").run()
    site.edit("drop table dm.dim_t")
    site.run("dm.dim_t")
    assert not site.run("dm.fact", years=2020).check("dm.fact", "orphans").passed
    assert site.run("dm.fact").check("dm.fact", "orphans").passed


def test_unknown_members_and_unusual_volume(embedded):
    site = starred(embedded)
    for night in range(7):
        site.source(f"update t set val = 2 where id = {night}")
        assert failing(site.run()) == set()
    site.source("update t set val = 999 where id > 100")
    night = site.run()
    assert failing(night) == {"st.t volume", "dm.fact unknown_members"}
    assert night.check("dm.fact", "unknown_members").finding.sample == [{"val": "999"}]


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        ("update st.t set id = 2 where id = 3", "st.t unique_key"),
        ("update st_psa.t__closed set psa_valid_to = '2030-01-01'", "st.t history_intervals"),
        ("update dm.dim_t set effective_to = '2000-01-01' where id = 3", "dm.dim_t history_intervals"),
        ("update dm.fact set t_key = 9999 where id = 3", "dm.fact orphans"),
    ],
)
def test_damage_is_noticed(site, edit, check):
    starred(site).run()
    site.source("update t set val = 2 where id = 1")
    site.run()
    site.edit(edit)
    with site.engine() as engine:
        table, states = engine.project.table(check.split()[0]), engine.states()
        inputs = Inputs(engine.project, engine.warehouse.sql, states, site.now.date())
        results = running.run_checks(engine.warehouse, table, inputs, engine.begin(RunOptions(full=True, now=site.now)))
    assert {f"{result.table} {result.name}" for result in results if not result.passed} == {check}


def test_a_row_that_the_source_counts_but_never_sends_is_noticed(embedded):
    site = starred(embedded)
    site.run()
    site.source("insert into t values (0, 1, 2020)")

    def withhold(reader):
        rows = reader.rows
        reader.rows = lambda *arguments: (batch.filter(batch["id"] != 0) for batch in rows(*arguments))

    assert failing(site.run(sources=meddling(site, withhold))) == {"st.t row_count"}
