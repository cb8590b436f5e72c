"""What the report shows. The warehouse does the summing, so only totals leave it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from marq_assets.audit.charts import Chart, Number
from marq_assets.engine import Engine
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.types import TEXT
from marq_assets.state.schema import LOAD_LOG
from marq_assets.warehouse.base import Row, Warehouse
from marq_assets.warehouse.syntax import flag

DAYS, MONTHS, TERMS, LARGEST = 60, 60, 15, 8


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
    totals = _totals(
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
            Chart("Load health", "Loads of a table, by day and outcome.", "stacked", "day", labels, statuses),
            Chart("Rows read and rows changed", "From the sources; logarithmic.", "paired", "day", labels, moved, True),
            Chart("Deletes caught", "Rows that left a source.", "stacked", "day", labels, {"deleted": deleted}),
            *_ranked("Deletes by table", "Over the same days.", "table", "deleted", by_table),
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
    totals = _totals((_month(day), *counts) for day, _, *counts in rows)
    months = _months(totals)
    _, hires, ended, active = zip(*(totals.get(month, [0] * 4) for month in months), strict=True)
    years = [slice(end - 12, end) for end in range(12, len(months) + 1)][-MONTHS:]
    turnover = [round(1200 * sum(ended[year]) / (sum(active[year]) or 1), 1) for year in years]
    labels = [f"{month:%b %Y}" for month in months]
    by_source = _pivot([(_month(day), source, heads) for day, source, heads, *_ in rows], months[-MONTHS:])
    departments = _by_department(
        warehouse, fact, "headcount", f"month_end_dt = {warehouse.sql.literal(max(row[0] for row in rows))}"
    )
    moves = {"hires": hires[-24:], "terminations": ended[-24:]}
    rate = "Terminations over twelve months, per 100 active assignments."
    return [
        Chart("Headcount", "Employees at month end, by source.", "lines", "month", labels[-MONTHS:], by_source),
        *_ranked("Largest departments", f"Headcount, end of {labels[-1]}.", "department", "headcount", departments),
        Chart("Hires and terminations", "Assignments of employees.", "paired", "month", labels[-24:], moves),
        *([Chart("Turnover", rate, "lines", "month", labels[-len(years) :], {"percent": turnover})] if years else []),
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
    note = "Confirmed gross pay, by source and the month in which its period ends."
    return [
        Chart("Payroll cost", note, "stacked", "month", labels, _pivot(paid, months)),
        *_ranked(
            "Costliest departments", f"Gross pay from {year[0]:%b %Y} on.", "department", "gross pay", departments
        ),
    ]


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
    students, seats = (_pivot([(row[0], row[1], row[place]) for row in rows], terms) for place in (2, 3))
    return [
        Chart("Enrolment", "Students in at least one class, by the term's start.", "stacked", "term", labels, students),
        Chart("Seats taken", "Enrolments in classes, by the term's start.", "stacked", "term", labels, seats),
    ][: 2 if terms else 0]


_AREAS: list[tuple[str, str, Callable[[Warehouse], list[Chart]]]] = [
    ("Workforce", "dm.w_wrkfc_evt_month_f", _workforce),
    ("Payroll", "dm.fact_payroll", _payroll),
    ("Students", "acad.fact_enrollment", _enrolment),
]


def _by_department(warehouse: Warehouse, fact: str, measure: str, where: str) -> list[Row]:
    """Each under the name of its latest version that the facts use."""
    sums = f"select department_key, sum({measure}) as total from {fact} where {where} group by department_key"
    rows = warehouse.rows(
        f"select d.stage_source, d.setid, d.deptid, {warehouse.sql.cast('d.descr', TEXT)}, f.total from ({sums}) as f "
        "inner join dm.dim_department as d on d.department_key = f.department_key order by d.effective_from"
    )
    names = {row[:3]: row[3] or row[2] or "Unknown" for row in rows}
    return [(names[key], total) for key, (total,) in _totals((row[:3], row[4]) for row in rows).items()]


def _ranked(title: str, note: str, heading: str, measure: str, rows: Iterable[Row]) -> list[Chart]:
    top = sorted((row for row in rows if row[1]), key=lambda row: (-row[1], row[0]))[:LARGEST]
    return [Chart(title, note, "ranked", heading, [r[0] for r in top], {measure: [r[1] for r in top]})] if top else []


def _totals(rows: Iterable[Row]) -> dict[Any, list[Number]]:
    """The sums of the other columns, by the first."""
    groups = defaultdict(list)
    for key, *numbers in rows:
        groups[key].append(numbers)
    return {key: [sum(filter(None, column)) for column in zip(*group, strict=True)] for key, group in groups.items()}


def _pivot(rows: Sequence[Row], places: Sequence[date]) -> dict[str, list[Number]]:
    """From rows of a place, a series and a number."""
    totals = _totals((row[:2], row[2]) for row in rows)
    return {name: [totals.get((place, name), [0])[0] for place in places] for name in sorted({row[1] for row in rows})}


def _month(day: date) -> date:
    return date(day.year, day.month, 1)


def _months(some: Iterable[date]) -> list[date]:
    """From the first of them to the last, with no gap."""
    numbers = [month.year * 12 + month.month - 1 for month in some]
    return [date(number // 12, number % 12 + 1, 1) for number in range(min(numbers), max(numbers) + 1)]
