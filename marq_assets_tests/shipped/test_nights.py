"""The shipped tables over the simulated university."""

import csv
from datetime import datetime, time

import pytest

from marq_assets.demo import university
from marq_assets_tests.shipped.proofs import (
    assert_keys_in_force,
    assert_same_contents,
    assert_true_to_sources,
    recomputed_whole,
    warnings,
)
from marq_assets_tests.shipped.sites import FOUNDED, University, UniversityOnPostgres

DELIBERATE = {("ifs.dim_project_bi", "source_present"), ("dm.w_wrkfc_evt_month_f", "one_primary_job")}

# What may make a table recompute whole. Two small ones read the date, so that the facts need not.
WHOLE_FOR = {
    "dw.reporting_month": "the date",
    "dw.census_term": "the date",
    "dw.census_fall": "dw.reporting_month",
    "acad.fact_census": "dw.census_term",
    "acad.fact_cohort": "ps.ps_term_tbl",
    "dm.dim_department": "into force",  # a future name changes `current_descr` on every version
}


def assert_cheap(night, day):
    for table, why in recomputed_whole(night).items():
        assert table in WHOLE_FOR and WHOLE_FOR[table] in why, (table, day, why)


def play(site, nights):
    for _ in range(nights):
        day = university.play_night(site.root).day
        night = site.tonight()
        assert_true_to_sources(site)
        assert_cheap(night, day)
        assert {name for _, name in warnings(night) - DELIBERATE} <= {"unknown_members"}
        assert night.load("dm.w_wrkfc_evt_f").method == "slices"
    assert_keys_in_force(site)


def rebuilt(site):
    fresh = University(site.root, warehouse="duckdb:///rebuilt.duckdb")
    fresh.tonight()
    return fresh


def test_the_first_load_is_true_to_the_sources(first_load, expected):
    site, night = first_load
    assert_true_to_sources(site, expected)
    assert_keys_in_force(site)
    assert warnings(night) <= DELIBERATE


def test_a_night_is_cheap_and_true_to_the_sources(loaded):
    play(loaded, 1)


@pytest.mark.slow
def test_so_is_each_of_thirty_nights_and_the_last_equals_a_rebuild(loaded):
    play(loaded, 30)
    assert_same_contents(loaded, rebuilt(loaded))


@pytest.mark.slow
def test_postgres_as_source_and_warehouse_gives_the_same_models_as_duckdb(postgres, tmp_path):
    university.found(tmp_path, employees=80, seed=2, day=FOUNDED)
    site = UniversityOnPostgres(tmp_path, postgres)
    site.tonight()
    play(site, 2)
    assert_same_contents(site, rebuilt(site))


@pytest.mark.slow
def test_loading_year_by_year_equals_loading_at_once(first_load, tmp_path):
    university.found(tmp_path, employees=80, seed=1, day=FOUNDED)
    site = University(tmp_path)
    for hour, years in enumerate([(site.first_year, 2022), 2023, 2024, 2025]):
        site.run(years=years, now=datetime.combine(FOUNDED, time(hour)))
    assert_same_contents(site, first_load[0])


def test_a_new_day_alone_recomputes_only_the_people_whom_it_concerns(loaded):
    models = [str(name) for name, table in loaded.project.tables.items() if table.kind != "stage"]
    night = loaded.run(*models)
    assert_cheap(night, loaded.now.date())
    assert night.load("dm.w_wrkfc_evt_month_f").rows_read == 0
    assert_true_to_sources(loaded)


def test_feeds_are_written_to_files(first_load):
    site, _ = first_load
    for feed in ("door_access", "mentoring"):
        with (site.root / "feeds" / f"{feed}.csv").open(encoding="utf-8", newline="") as file:
            written = [(row["emplid"], row["role"], row["last_name"]) for row in csv.DictReader(file)]
        assert sorted(written) == sorted(site.rows(f"select emplid, role, last_name from feed.{feed}")) != []


def test_a_card_holder_without_a_name_is_listed_and_still_exported(loaded):
    emplid = loaded.value("select min(emplid) from feed.door_access where stage_source = 'HOSP'")
    loaded.source(f"delete from sysadm.ps_names where emplid = '{emplid}'", "HOSP")
    night = loaded.run(*loaded.between("ps.ps_names", upto="feed.door_access"))
    listed = night.check("feed.door_access", "everyone_has_a_name").finding.sample
    assert [(row["stage_source"], row["emplid"]) for row in listed] == [("HOSP", emplid)]
    assert f"HOSP,{emplid},staff,," in (loaded.root / "feeds/door_access.csv").read_text(encoding="utf-8")


def test_a_conditional_load_reads_only_the_companies_asked_for(first_load, loaded):
    site = University(loaded.root, warehouse="duckdb:///other.duckdb")
    site.settings += 'cost_center_companies = ["HSP"]\n'
    site.tonight("ifs.dim_code_b_bi")
    companies = "select distinct company from ifs.dim_code_b_bi order by company"
    assert (site.rows(companies), first_load[0].rows(companies)) == ([("HSP",)], [("HSP",), ("UNV",)])
