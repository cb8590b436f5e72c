"""The report's charts of cohorts, degrees and budgets."""

from marq_assets.audit.charts import Chart, Number
from marq_assets.audit.series import LARGEST, pivot, ranked, totals_of
from marq_assets.project.project import utc_now
from marq_assets.warehouse.base import Warehouse

YEARS = 12
_NONE = "(none)"
_RATES = {
    "retained_ind": ("Retention", "were counted again in the next fall, or had graduated"),
    "graduated_4_ind": ("Graduation within four years", "had a bachelor's degree four years on"),
    "graduated_6_ind": ("Graduation within six years", "had a bachelor's degree six years on"),
}


def cohorts(warehouse: Warehouse) -> list[Chart]:
    charts, by_college = [], []
    for flag, (title, outcome) in _RATES.items():
        rows = warehouse.rows(
            f"select f.cohort_year, p.acad_group, sum(f.{flag}), count(*) from acad.fact_cohort as f "
            "inner join acad.dim_program as p on p.program_key = f.program_key "
            f"where f.full_time_ind = 1 and f.{flag} is not null group by f.cohort_year, p.acad_group"
        )
        by_year = totals_of((year, *counts) for year, _, *counts in rows)
        if not (years := sorted(by_year)[-YEARS:]):
            continue
        note, rates = f"Full-time, first-time undergraduates who {outcome}.", [_percent(*by_year[y]) for y in years]
        charts.append(
            Chart(title, note, "lines", "entering fall", list(map(str, years)), {"percent": rates}, unit="percent")
        )
        recent = totals_of((college or _NONE, *counts) for year, college, *counts in rows if year in years[-3:])
        note = f"By the college entered, in the falls from {years[-3:][0]} to {years[-1]}."
        shares = [(college, _percent(*counts)) for college, counts in recent.items()]
        by_college += ranked(f"{title}, by college", note, "college", "percent", shares, "percent")
    return charts + by_college


def degrees(warehouse: Warehouse) -> list[Chart]:
    rows = warehouse.rows(
        "select award_year, acad_career, acad_plan_descr, count(*) from acad.fact_degree where award_year is not null "
        "group by award_year, acad_career, acad_plan_descr"
    )
    if not (years := sorted({row[0] for row in rows})[-YEARS:]):
        return []
    by_career = pivot([(year, career or _NONE, awards) for year, career, _, awards in rows], years)
    majors = totals_of((major or _NONE, awards) for year, _, major, awards in rows if year in years[-3:])
    note = "Degrees and certificates by career. A year runs from July, and is named for its end."
    since = f"Awards by first major, from July {years[-3:][0] - 1} on."
    labels = list(map(str, years))
    return [
        Chart("Degrees awarded", note, "stacked", "year", labels, by_career, unit="awards", is_open_ended=True),
        *ranked("Commonest majors", since, "major", "awards", [(m, n) for m, (n,) in majors.items()], "awards"),
    ]


def budget(warehouse: Warehouse) -> list[Chart]:
    """Of the last fiscal year whose twelfth period has begun, since a budget may lie whole in one period."""
    fact, today = "dm.fact_budget_actual", warehouse.sql.literal(utc_now().date())
    twelfth = "case when accounting_period = 12 and actual <> 0 then fiscal_year end"
    full, begun = warehouse.rows(f"select max({twelfth}), min(fiscal_year) from {fact}")[0]
    year = int(full or begun)
    colleges = (
        "select stage_source, setid, deptid, min(college) as college from dm.department_college "
        f"where effective_from <= {today} and {today} < effective_to group by stage_source, setid, deptid"
    )
    rows = warehouse.rows(
        f"select c.college, sum(f.budget), sum(f.actual) from {fact} as f left join ({colleges}) as c "
        "on c.stage_source = f.stage_source and c.setid = f.setid_dept and c.deptid = f.deptid "
        f"where f.fiscal_year = {year} and (f.account_type is null or f.account_type <> 'R') group by c.college"
    )
    if not rows:
        return []
    rows = sorted(((college or _NONE, *sums) for college, *sums in rows), key=lambda row: (-row[1], row[0]))
    labels, planned, spent = zip(*rows[:LARGEST], strict=True)
    series = {"budget": list(map(round, planned)), "actual": list(map(round, spent))}
    used = [(college, _percent(actual, budgeted)) for college, budgeted, actual in rows if budgeted]
    note = f"Expense in fiscal {year}{'' if full else ' so far'}, under today's colleges."
    title, unit = "Budget against actuals, by college", _ledger_currency(warehouse)
    return [
        Chart(title, note, "ranked", "college", labels, series, unit=unit, out_of=len(rows)),
        *ranked("Share of budget spent", note, "college", "percent", used, "percent"),
    ]


def _ledger_currency(warehouse: Warehouse) -> str:
    rows = warehouse.rows("select distinct base_currency from ps.ps_ledger where stage_deleteflag = 0")
    codes = sorted(code for (code,) in rows if code and code.strip())
    return " and ".join(codes) + (", not converted" if codes[1:] else "") or "the ledger's currency"


def _percent(part: Number, whole: Number) -> float:
    return round(100 * float(part) / float(whole), 1)
