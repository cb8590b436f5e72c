"""A night's new job rows. Each starts as a copy of the row before it, or of a colleague's."""

import polars as pl

from marq_assets.demo.university import people
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import days, either, padded
from marq_assets.demo.university.hcm import records
from marq_assets.demo.university.hcm.actions import ACTIVE_STATUSES, CLERKS, STATUS_AFTER, WAYS_TO_LEAVE
from marq_assets.demo.university.hcm.entities import LEVELS, MANAGER_POSITIONS, POOLED_POSITIONS, Entity
from marq_assets.demo.university.hcm.jobs import POSITIONS_A_PERSON, with_rates
from marq_assets.demo.university.hcm.tables import JOB, POSITION

SAME_ASSIGNMENT = "n.emplid = t.emplid and n.empl_rcd = t.empl_rcd"
LATEST = "t.rowid in (select arg_max(rowid, (effdt, effseq)) from ps_job group by emplid, empl_rcd)"
PLACE = ("business_unit", "setid_dept", "deptid", "setid_location", "location", "supervisor_id", "reports_to")

_STAFF = f"{LATEST} and per_org = 'EMP' and position_nbr < '{MANAGER_POSITIONS}'"
_AT_WORK = f"{_STAFF} and empl_status = 'A'"
_ONLY_ASSIGNMENT = "emplid in (select emplid from ps_job group by emplid having min(empl_rcd) = max(empl_rcd))"
_ASSIGNMENT = ["emplid", "empl_rcd"]
_STARTS = ("last_hire_dt", "asgn_start_dt", "job_entry_dt", "dept_entry_dt", "position_entry_dt")
_ENDS = ("termination_dt", "last_date_worked", "asgn_end_dt")
_EFFDT = pl.col("effdt")


def play(database: SourceFile, entity: Entity) -> None:
    world = database.world
    recent = f"{_STAFF} and empl_rcd = 0 and year(effdt) >= {world.day.year - 2}"
    active = f"{LATEST} and hr_status = 'A'"
    # Each change, how often it comes in a year per person ever employed, its turn in the rota, and to whose row.
    changes = (
        (_hire_staff, 0.045, 0, recent),
        (_add_contractors, 0.002, 4, recent),
        (_leave, 0.042, 1, _AT_WORK),
        (_leave, 0.003, 9, f"{active} and per_org = 'CWR'"),
        (_replace_managers, 0.002, 2, f"{active} and position_nbr >= '{MANAGER_POSITIONS}'"),
        (_rehire, 0.002, 3, f"{_STAFF} and empl_status = 'T' and {_ONLY_ASSIGNMENT}"),
        (_add_job, 0.002, 5, f"{_AT_WORK} and {_ONLY_ASSIGNMENT}"),
        (_transfer, 0.026, 6, _AT_WORK),
        (_promote, 0.03, 7, f"{_AT_WORK} and grade in ('01', '02')"),
        (_take_leave, 0.025, 8, _AT_WORK),
        (_give_raises, 0.5, None, f"{active} and annual_rt > 0 and effdt < date '{world.day}' - 200"),
    )
    notice = world.todays_dice("notice", "emplid").weighted("days", {-9: 15, 0: 25, 7: 25, 21: 35})
    for number, (change, a_year, turn, where) in enumerate(changes):
        name = f"{entity.source} change {number}"
        drawn = database.sample(JOB, name, world.count(name, entity.people * a_year / 365, turn), where)
        if drawn.height:
            change(database, entity, _following(drawn, world.day + days(notice)))
    _enter_late(database, 1 + world.count("late rows", database.size(JOB) / 5000))


def _texts(**values: str) -> dict[str, pl.Expr]:
    return {column: pl.lit(value) for column, value in values.items()}


def _following(rows: pl.DataFrame, effdt: pl.Expr) -> pl.DataFrame:
    """The key of the next row: on `effdt`, but never before the row that it follows."""
    return rows.with_columns(
        effdt=pl.max_horizontal(effdt, _EFFDT), effseq=pl.when(effdt > _EFFDT).then(0).otherwise(pl.col("effseq") + 1)
    )


def _raised(rows: pl.DataFrame, factor: float) -> pl.DataFrame:
    return rows.with_columns((pl.col("hourly_rt") * factor).round(2))


def _enter(
    database: SourceFile, rows: pl.DataFrame, event: str | pl.Expr, what: str, days_ago: int = 0
) -> pl.DataFrame:
    world = database.world
    dice = world.todays_dice("entry", *_ASSIGNMENT)
    event = pl.lit(event) if isinstance(event, str) else event
    entered = (
        rows.with_columns(action=event.str.head(3), action_reason=event.str.slice(4))
        .with_columns(
            empl_status=pl.col("action").replace_strict(STATUS_AFTER, default=pl.col("empl_status")),
            action_dt=world.day - days(days_ago),
            lastupdoprid=dice.pick("clerk", CLERKS),
        )
        .with_columns(
            hr_status=either(pl.col("empl_status").is_in(ACTIVE_STATUSES), "A", "I"),
            lastupddttm=dice.office_hours(pl.col("action_dt")),
        )
        .pipe(with_rates)
    )
    database.tell(JOB, what, database.insert(JOB, entered))
    return entered


def _begun(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(**dict.fromkeys(_STARTS, _EFFDT), **dict.fromkeys(_ENDS, pl.lit(None, pl.Date)))


def _titled(rows: pl.DataFrame, entity: Entity) -> pl.DataFrame:
    titled = rows.join(entity.jobcodes.select("jobcode", "title"), on="jobcode", how="left", maintain_order="left")
    return titled.with_columns(pl.col("position_nbr").replace(" ", None))


def _hire(database: SourceFile, entity: Entity, templates: pl.DataFrame, event: str, what: str) -> None:
    world = database.world
    last = database.value(
        "select coalesce(max(try_cast(emplid as bigint)), 0) from (select emplid from ps_person union all "
        "select emplid from ps_job)"
    )
    person = pl.int_range(pl.len()) + last + 1
    own_position = pl.col("position_nbr").is_between(pl.lit("0"), pl.lit(str(POOLED_POSITIONS)), closed="none")
    rows = _begun(templates).with_columns(
        emplid=padded(person, 8),
        position_nbr=pl.when(own_position).then(padded(person * POSITIONS_A_PERSON, 8)).otherwise("position_nbr"),
        empl_rcd=0,
        effseq=0,
        org_instance_ern=0,
        job_indicator=pl.lit("P"),
        hire_dt=_EFFDT,
        since=_EFFDT,
    )
    dice = world.dice(entity.company, "emplid")
    hired = _titled(_enter(database, rows, event, what), entity)
    database.insert_all(people.person_rows(hired, dice, world.day))
    database.insert_all(records.assignment_rows(hired, dice))
    database.insert(POSITION, records.position_rows(hired))


def _hire_staff(database: SourceFile, entity: Entity, templates: pl.DataFrame) -> None:
    _hire(database, entity, templates, "HIR/NEW", "hires")


def _add_contractors(database: SourceFile, entity: Entity, templates: pl.DataFrame) -> None:
    unpaid = _texts(per_org="CWR", empl_type="N", reg_temp="T", paygroup=" ", position_nbr=" ")
    _hire(database, entity, templates.with_columns(**unpaid, hourly_rt=0.0), "ADD/ ", "contingent workers added")


def _give_raises(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    _enter(database, _raised(rows, 1.028), "PAY/MER", "raises")


def _leave(database: SourceFile, entity: Entity, leavers: pl.DataFrame) -> None:
    """Whoever leaves, leaves all their jobs."""
    way = database.world.todays_dice("leaving", "emplid").weighted("way", WAYS_TO_LEAVE)
    jobs = (
        database.matching(JOB, leavers.select("emplid"))
        .unique(_ASSIGNMENT, keep="last", maintain_order=True)
        .filter(hr_status="A")
        .join(leavers.group_by("emplid").agg(leaves=_EFFDT.max()), on="emplid", maintain_order="left")
    )
    ended = _following(jobs, pl.col("leaves")).with_columns(**dict.fromkeys(_ENDS, _EFFDT - days(1)))
    _enter(database, ended, pl.when(per_org="EMP").then(way).otherwise(pl.lit("COM/END")), "terminations")


def _replace_managers(database: SourceFile, entity: Entity, managers: pl.DataFrame) -> None:
    """The position changes hands, and those who report to it get no row."""
    _leave(database, entity, managers)
    _hire(database, entity, managers, "HIR/REP", "managers replaced")


def _rehire(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    _enter(database, _begun(rows), "REH/REH", "rehires")


def _add_job(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    additional = _begun(rows).with_columns(
        **_texts(job_indicator="S", full_part_time="P", position_nbr=" "),
        empl_rcd=pl.col("empl_rcd") + 1,
        org_instance_ern="empl_rcd",
        effseq=0,
        fte=0.2,
        std_hours=8.0,
    )
    added = _titled(_enter(database, additional, "ADL/ADL", "additional jobs"), entity)
    database.insert_all(records.assignment_rows(added, database.world.dice(entity.company, "emplid")))


def _transfer(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    """Each comes with a raise, as a second row of the same day."""
    places = database.sample(JOB, "new colleagues", rows.height, _AT_WORK).reverse().select(PLACE)
    moved = rows.with_columns(places.get_columns()).with_columns(dept_entry_dt=_EFFDT)
    moved = _enter(database, moved, "XFR/EER", "transfers")
    _enter(database, _raised(_following(moved, _EFFDT), 1.02), "PAY/EQU", "raises on the day of a transfer")
    database.insert(POSITION, records.position_rows(_titled(moved, entity)))


def _promote(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    level = (pl.col("grade").cast(pl.Int64) + 1).clip(upper_bound=LEVELS)
    higher = _raised(rows, 1.16).with_columns(
        jobcode=pl.col("jobcode").str.head(3) + padded(level, 3), grade=padded(level, 2), job_entry_dt=_EFFDT
    )
    database.insert(POSITION, records.position_rows(_titled(_enter(database, higher, "PRO/NCP", "promotions"), entity)))


def _take_leave(database: SourceFile, entity: Entity, rows: pl.DataFrame) -> None:
    dice = database.world.todays_dice("leave", "emplid")
    away = _enter(database, rows, dice.pick("kind", ["LOA/FML", "PLA/PAR"]), "leaves of absence")
    _enter(database, _following(away, _EFFDT + days(dice.between("away", 30, 120))), "RFL/RFL", "returns planned")


def _enter_late(database: SourceFile, count: int) -> None:
    """The day after a row of any year. They were saved days before they were committed."""
    room = f"""effdt < ? and hr_status = 'A' and t.rowid in (
            select rowid from ps_job
            qualify coalesce(lead(effdt) over (partition by emplid, empl_rcd order by effdt, effseq) - effdt, 2) > 1)
        and not exists (from ps_job_bak n where {SAME_ASSIGNMENT} and n.effdt = t.effdt + 1)"""
    rows = _following(database.sample(JOB, "late rows", count, room, database.world.day), _EFFDT + days(1))
    _enter(database, rows, "DTA/COR", "back-dated job rows", days_ago=2)
