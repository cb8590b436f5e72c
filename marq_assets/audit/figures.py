"""What the report shows. The warehouse does the summing, so only totals leave it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from marq_assets.audit import yearly_figures
from marq_assets.audit.charts import Chart
from marq_assets.audit.series import pivot, ranked, totals_of
from marq_assets.engine import Engine
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.types import TEXT
from marq_assets.state.schema import LOAD_LOG
from marq_assets.warehouse.base import Row, Warehouse
from marq_assets.warehouse.syntax import flag

DAYS, MONTHS, TERMS = 60, 60, 15


@dataclass(frozen=True)
class Section:
    """A part of the report, with its charts."""

    title: str
    charts: Sequence[Chart] = ()
    problem: str = ""


def loads(engine: Engine) -> Section:
    warehouse, title = engine.warehouse, "Loads"
    last = warehouse.value(f"select max(load_time) from {LOAD_LOG}")
    if not last:
        return Section(title, problem="The load log is empty.")
    recent = f"from {LOAD_LOG} where load_time > {warehouse.sql.literal(last - timedelta(days=DAYS))}"
    staged = "stage_source is not null and status = 'ok'"
    sums = [f"sum({flag(f'status = {warehouse.sql.text(status)}')})" for status in ("ok", "skipped", "failed")]
    sums += [
        f"sum(case when {staged} then {rows} else 0 end)"
        for rows in ("rows_read", "inserted + updated + deleted", "deleted")
    ]
    totals = totals_of(
        (engine.project.date_of(moment), *counts)
        for moment, *counts in warehouse.rows(f"select load_time, {', '.join(sums)} {recent} group by load_time")
    )
    days = [min(totals) + timedelta(days=n) for n in range((max(totals) - min(totals)).days + 1)]
    ok, skipped, failed, read, changed, deleted = zip(*(totals.get(day, [0] * len(sums)) for day in days), strict=True)
    labels, statuses = [f"{day.day} {day:%b}" for day in days], {"ok": ok, "skipped": skipped, "failed": failed}
    by_table = warehouse.rows(
        f"select table_name, sum(deleted) {recent} and {staged} and deleted > 0 group by table_name"
    )
    moved = {"read": read, "changed": changed}
    return Section(
        title,
        [
            Chart(
                "Load health", "Loads of a table, by day and outcome.", "stacked", "day", labels, statuses, unit="loads"
            ),
            Chart(
                "Rows read and rows changed",
                "From the sources; logarithmic.",
                "paired",
                "day",
                labels,
                moved,
                True,
                "rows",
            ),
            Chart(
                "Deletes caught",
                "Rows that left a source.",
                "stacked",
                "day",
                labels,
                {"deleted": deleted},
                unit="rows",
            ),
            *ranked("Deletes by table", "Over the same days.", "table", "deleted", by_table, "rows"),
        ],
    )


def areas(engine: Engine) -> Iterable[Section]:
    """Those of the shipped stars that are loaded. A site may have changed one beyond what is asked of it here."""
    states = engine.states()
    for title, fact, charts in _AREAS:
        if (state := states.get(TableName.parse(fact))) and state.rows:
            try:
                yield Section(title, charts(engine.warehouse))
            except MarqError as error:
                yield Section(title, problem=f"{fact} could not be charted. {error}")


def _workforce(warehouse: Warehouse) -> list[Chart]:
    fact, employees = "dm.w_wrkfc_evt_month_f", "per_org = 'EMP'"
    rows = warehouse.rows(
        f"select month_end_dt, stage_source, sum(headcount), sum(hires), sum(terminations), sum(active_ind) "
        f"from {fact} where {employees} group by month_end_dt, stage_source"
    )
    if not rows:
        return []
    totals = totals_of((_month(day), *counts) for day, _, *counts in rows)
    months = _months(totals)
    _, hires, ended, active = zip(*(totals.get(month, [0] * 4) for month in months), strict=True)
    years = [slice(end - 12, end) for end in range(12, len(months) + 1)][-MONTHS:]
    turnover = [round(1200 * sum(ended[year]) / (sum(active[year]) or 1), 1) for year in years]
    labels = [f"{month:%b %Y}" for month in months]
    by_source = pivot([(_month(day), source, heads) for day, source, heads, *_ in rows], months[-MONTHS:])
    departments = _by_department(
        warehouse, fact, "headcount", f"month_end_dt = {warehouse.sql.literal(max(row[0] for row in rows))}"
    )
    moves = {"hires": hires[-24:], "terminations": ended[-24:]}
    rate = "Terminations over twelve months, per 100 active assignments."
    monthly = partial(Chart, is_open_ended=True)  # the last month is the run's own
    return [
        monthly(
            "Headcount",
            "Employees at month end, by source.",
            "lines",
            "month",
            labels[-MONTHS:],
            by_source,
            unit="employees",
        ),
        *ranked(
            "Largest departments",
            f"Headcount, end of {labels[-1]}.",
            "department",
            "headcount",
            departments,
            "employees",
        ),
        monthly(
            "Hires and terminations",
            "Assignments of employees.",
            "paired",
            "month",
            labels[-24:],
            moves,
            unit="assignments",
        ),
        *(
            [monthly("Turnover", rate, "lines", "month", labels[-len(years) :], {"percent": turnover}, unit="percent")]
            if years
            else []
        ),
    ]


def _payroll(warehouse: Warehouse) -> list[Chart]:
    fact, gross = "dm.fact_payroll", "adds_to_gross = 1"
    rows = warehouse.rows(
        f"select pay_end_dt, stage_source, sum(amount) from {fact} where {gross} group by pay_end_dt, stage_source"
    )
    if not rows:
        return []
    paid = [(_month(day), source, amount) for day, source, amount in rows]
    months = _months([row[0] for row in paid])[-36:]
    labels, year = [f"{month:%b %Y}" for month in months], months[-12:]
    departments = _by_department(
        warehouse, fact, "amount", f"{gross} and pay_end_dt >= {warehouse.sql.literal(year[0])}"
    )
    note, unit = "Confirmed gross pay, by source and the month in which its period ends.", pay_currency(warehouse)
    return [
        Chart("Payroll cost", note, "stacked", "month", labels, pivot(paid, months), unit=unit, is_open_ended=True),
        *ranked(
            "Costliest departments", f"Gross pay from {year[0]:%b %Y} on.", "department", "gross pay", departments, unit
        ),
    ]


def pay_currency(warehouse: Warehouse) -> str:
    """A cheque does not name its currency, but the job rows do."""
    jobs = TableName.parse("dw.w_psft_wevt_job_ps")
    columns = warehouse.catalogue.columns(jobs) if warehouse.catalogue.kind_of(jobs) else []
    has_currency = "currency_cd" in (column.name for column in columns)
    rows = (
        warehouse.rows(f"select distinct currency_cd from {jobs} where currency_cd is not null") if has_currency else []
    )
    codes = sorted(code for (code,) in rows)
    return " and ".join(codes) + (", not converted" if codes[1:] else "") or "the currency in which it was paid"


def _enrolment(warehouse: Warehouse) -> list[Chart]:
    people = (
        "select stage_source, strm, emplid, min(term_begin_dt) as begins, count(*) as seats from acad.fact_enrollment "
        "where enrolled_ind = 1 and term_begin_dt is not null group by stage_source, strm, emplid"
    )
    rows = warehouse.rows(
        f"select min(begins), stage_source, count(*), sum(seats) from ({people}) as t group by stage_source, strm"
    )
    terms = sorted({row[0] for row in rows})[-TERMS:]
    labels = [f"{begins:%b %Y}" for begins in terms]
    students, seats = (pivot([(row[0], row[1], row[place]) for row in rows], terms) for place in (2, 3))
    termly = partial(Chart, kind="stacked", heading="term", labels=labels, is_open_ended=True)
    return [
        termly("Enrolment", "Students in at least one class, by the term's start.", series=students, unit="students"),
        termly("Seats taken", "Enrolments in classes, by the term's start.", series=seats, unit="seats"),
    ][: 2 if terms else 0]


_AREAS: list[tuple[str, str, Callable[[Warehouse], list[Chart]]]] = [
    ("Workforce", "dm.w_wrkfc_evt_month_f", _workforce),
    ("Payroll", "dm.fact_payroll", _payroll),
    ("Students", "acad.fact_enrollment", _enrolment),
    ("Retention and graduation", "acad.fact_cohort", yearly_figures.cohorts),
    ("Degrees", "acad.fact_degree", yearly_figures.degrees),
    ("Budget", "dm.fact_budget_actual", yearly_figures.budget),
]


def _by_department(warehouse: Warehouse, fact: str, measure: str, where: str) -> list[Row]:
    """Each under the name of its latest version that the facts use."""
    sums = f"select department_key, sum({measure}) as total from {fact} where {where} group by department_key"
    rows = warehouse.rows(
        f"select d.stage_source, d.setid, d.deptid, {warehouse.sql.cast('d.descr', TEXT)}, f.total from ({sums}) as f "
        "inner join dm.dim_department as d on d.department_key = f.department_key order by d.effective_from"
    )
    names = {row[:3]: row[3] or row[2] or "Unknown" for row in rows}
    return [(names[key], total) for key, (total,) in totals_of((row[:3], row[4]) for row in rows).items()]


def _month(day: date) -> date:
    return date(day.year, day.month, 1)


def _months(some: Iterable[date]) -> list[date]:
    """From the first of them to the last, with no gap."""
    numbers = [month.year * 12 + month.month - 1 for month in some]
    return [date(number // 12, number % 12 + 1, 1) for number in range(min(numbers), max(numbers) + 1)]
