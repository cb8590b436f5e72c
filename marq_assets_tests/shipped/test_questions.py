"""The census, cohorts, degrees and budgets: their own cases, their charts, and a login that lacks their tables."""

from collections import Counter
from datetime import date

import pytest

from marq_assets.audit import figures
from marq_assets.lifecycle.testing import run_tests
from marq_assets.project.project import utc_now
from marq_assets_tests.shipped.naive import grouped
from marq_assets_tests.shipped.proofs import assert_true_to_sources, warnings
from marq_assets_tests.shipped.sites import HandMade, Shipped


def test_every_fact_has_a_case_and_all_pass_whatever_a_site_has_set(tmp_path):
    site = Shipped(tmp_path, {"ALL": ["hcm", "campus", "fscm", "ifs"]}, 2025, date(2025, 1, 1))
    site.settings += 'undergraduate_careers = ["BACC"]\nactuals_ledger = "ACT"\nuniversity_company = "X"\n'
    results = list(run_tests(site.project))
    assert [result for result in results if not result.passed] == []
    facts = {str(name) for name, table in site.project.tables.items() if table.kind == "fact"}
    assert facts - {result.table for result in results} == set()


def test_the_charts_show_the_sources_figures(first_load, expected):
    site, _ = first_load
    with site.engine(read_only=True) as engine:
        charts = {chart.title: chart for section in figures.areas(engine) for chart in section.charts}

    for title, flag in (("Retention", "retained_ind"), ("Graduation within six years", "graduated_6_ind")):
        known = [row for row in expected["acad.fact_cohort"] if row["full_time_ind"] and row[flag] is not None]
        assert charts[title].rows == sorted(
            (str(year), round(100 * sum(row[flag] for row in rows) / len(rows), 1))
            for (year,), rows in grouped(known, "cohort_year").items()
        )
    awards = Counter(str(row["award_year"]) for row in expected["acad.fact_degree"])
    assert [(year, sum(careers)) for year, *careers in charts["Degrees awarded"].rows] == sorted(awards.items())[-12:]

    placed = [row for row in expected["dm.department_college"] if row["stage_source"] == "FSCM"]
    today = [row for row in placed if row["effective_from"] <= utc_now().date() < row["effective_to"]]
    college = {row["deptid"]: row["college"] for row in today}
    spent = [
        row | {"college": college[row["deptid"]]}
        for row in expected["dm.fact_budget_actual"]
        if row["fiscal_year"] == 2025 and row["account_type"] != "R"
    ]
    assert sorted(charts["Budget against actuals, by college"].rows) == sorted(
        (name, round(sum(row["budget"] for row in rows)), round(sum(row["actual"] for row in rows)))
        for (name,), rows in grouped(spent, "college").items()
    )


@pytest.mark.promise
@pytest.mark.parametrize("system", ["campus", "fscm"])
def test_a_login_without_the_optional_tables_is_told_of_each_and_later_catches_up(tmp_path, system):
    site = HandMade(tmp_path, system)
    optional = {
        str(name): name.table for name, t in site.project.tables.items() if getattr(t.header, "optional", False)
    }
    site.source(
        "; ".join(f"alter table sysadm.{table} rename to hidden_{n}" for n, table in enumerate(optional.values()))
    )
    night = site.run()
    for name, table in optional.items():
        assert table in night.load(name).warnings[0].lower()
        assert (name, "source_present") in warnings(night)

    site.source(
        "; ".join(f"alter table sysadm.hidden_{n} rename to {table}" for n, table in enumerate(optional.values()))
    )
    if system == "campus":
        site.fill("ps_acad_degr", "emplid stdnt_degr degr_confer_dt acad_degr_status \n ANN 01 2024-05-20 A")
    else:
        site.fill("ps_ledger", "ledger fiscal_year accounting_period posted_total_amt \n ACTUALS 2024 1 12.5")
    night = site.run()
    assert night.counts({"campus": "acad.fact_degree", "fscm": "dm.fact_budget_actual"}[system]) == (1, 0, 0)
    assert_true_to_sources(site)


@pytest.mark.promise
def test_a_grant_missing_in_financials_leaves_the_departments_of_hcm(loaded):
    loaded.source("drop table sysadm.ps_dept_tbl", "FSCM")
    night = loaded.run("ps.ps_dept_tbl", "dm.dim_department")
    statuses = {load.source: load.status for load in night["ps.ps_dept_tbl"].loads}
    assert statuses == {"UNIV": "ok", "HOSP": "ok", "FSCM": "skipped"}


def test_a_cheque_that_is_not_wholly_charged_to_funds_is_listed(loaded):
    cheque = "company = 'HSP' and paygroup = 'MON' and pay_end_dt = '2025-03-31' and off_cycle = 'N' and page_num = 1"
    loaded.source(f"delete from sysadm.ps_pay_ern_dist where {cheque} and line_num = 2 and sepchk = 0", "HOSP")
    night = loaded.run("ps.ps_pay_ern_dist", "dm.fact_payroll_funding")
    listed = night.check("dm.fact_payroll_funding", "funding_ties_to_gross").finding.sample
    assert [(row["pay_end_dt"], row["line_num"]) for row in listed] == [("2025-03-31", "2")]
