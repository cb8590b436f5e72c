"""Job rows from events: each starts as a copy of the one before, and its action changes some of it."""

import polars as pl

from marq_assets.demo.university.dice import Dice, days, either, padded
from marq_assets.demo.university.hcm import entities
from marq_assets.demo.university.hcm.actions import ACTIVE_STATUSES, CLERKS, STATUS_AFTER
from marq_assets.demo.university.hcm.entities import Entity
from marq_assets.demo.university.hcm.events import conversion_day
from marq_assets.demo.university.world import World

HOURS_A_YEAR = 2080
POSITIONS_A_PERSON = 16

_OPENS = pl.col("spell_id").is_first_distinct()
_EFFDT, _TEAM, _EMPLOYED = pl.col("effdt"), pl.col("team"), pl.col("per_org") == "EMP"


def job_rows(events: pl.DataFrame, entity: Entity, world: World) -> pl.DataFrame:
    dice = world.dice(entity.company, "person", "empl_rcd", "effdt")
    return (
        events.pipe(_with_work, entity, dice)
        .pipe(_with_place, entity, dice)
        .pipe(_with_pay, dice)
        .pipe(_with_status)
        .pipe(_with_entry, world, dice)
    )


def _set_by(actions: str, value: pl.Expr) -> pl.Expr:
    """`value` on a spell's first row and on these actions, and carried forward on the rest."""
    return pl.when(_OPENS | pl.col("action").is_in(actions.split())).then(value).forward_fill()


def _with_work(rows: pl.DataFrame, entity: Entity, dice: Dice) -> pl.DataFrame:
    steps = pl.col("action").replace_strict({"PRO": 1, "JRC": 1, "DEM": -1}, default=0)
    first_level = dice.on("person").weighted("level", {0: 65, 1: 27, 2: 8})
    assistant = pl.col("family") == entities.ASSISTANTS
    hours = pl.when(assistant).then(0.5).otherwise(dice.weighted("fte", {1.0: 84, 0.8: 8, 0.5: 8}))
    return (
        rows.with_columns(steps=steps)
        .with_columns(
            level=(first_level + pl.col("steps").cum_sum().over("spell_id")).clip(0, entities.LEVELS - 1),
            fte=pl.coalesce("fte", pl.when(_OPENS | (pl.col("event") == "DTA/FTE")).then(hours).forward_fill()),
            reg_temp=either(assistant | ~_EMPLOYED, "T", "R"),
        )
        .join(entity.jobcodes, on=["family", "level"], maintain_order="left")
        .with_columns(
            std_hours=pl.col("fte") * 40,
            full_part_time=either(pl.col("fte") >= 0.75, "F", "P"),
            empl_class=pl.when(assistant, level=0).then(pl.lit("STU")).when(_EMPLOYED).then("family"),
            union_cd=pl.when(_EMPLOYED & pl.col("hourly") & ~assistant).then(pl.lit("U01")),
            poi_type=pl.when(per_org="POI").then(pl.lit("00010")),
            setid_jobcode=pl.lit(entities.SHARED),
            setid_salary=pl.lit(entities.SHARED),
            reg_region=pl.lit("USA"),
            shift=pl.lit("N"),
        )
    )


def _with_place(rows: pl.DataFrame, entity: Entity, dice: Dice) -> pl.DataFrame:
    departments = entity.departments
    manager = pl.col("managed_team").is_not_null()
    # Some people are outside position management. Their rows name their team's first manager, for ever.
    positioned = manager | (_EMPLOYED & dice.on("person").chance("positioned", 0.88))
    moves = (_OPENS | pl.col("action").is_in(["XFR", "PRO", "DEM", "JRC"])).cum_sum().over("person")
    position = (
        pl.when(manager)
        .then(_TEAM + entities.MANAGER_POSITIONS)
        .when(family=entities.ASSISTANTS)
        .then(_TEAM + entities.POOLED_POSITIONS)
        .otherwise(pl.col("person") * POSITIONS_A_PERSON + moves % POSITIONS_A_PERSON)
    )
    # A manager answers to the department's head, and every head to the first, whose position reports to itself.
    above = pl.when(~manager).then(_TEAM).when(departments.height <= _TEAM).then("department").otherwise(0)
    return (
        rows.with_columns(team=pl.coalesce("managed_team", _set_by("XFR", dice.between("team", 0, entity.teams - 1))))
        .with_columns(department=_TEAM % departments.height)
        .join(departments, on="department", maintain_order="left")
        .with_columns(
            deptid=pl.coalesce("lost_department", "deptid"),
            position_nbr=pl.when(positioned).then(padded(position, 8)),
            reports_to=pl.when(positioned).then(padded(above + entities.MANAGER_POSITIONS, 8)),
            supervisor_id=pl.when(~positioned).then(padded(_TEAM + 1, 8)),
        )
    )


def _with_pay(rows: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    years_from_2020 = (_EFFDT - pl.date(2020, 1, 1)).dt.total_days() / 365
    standing = 0.92 + dice.on("person").roll("standing") * 0.2
    full_time = pl.col("salary") * 1.16 ** pl.col("level") * standing * 1.028**years_from_2020
    hourly = pl.col("hourly")
    return rows.with_columns(
        hourly_rt=_set_by("PAY PRO DEM JRC", (full_time * _EMPLOYED / HOURS_A_YEAR).round(2)),
        empl_type=pl.when(_EMPLOYED).then(either(hourly, "H", "S")).otherwise(pl.lit("N")),
        comp_frequency=either(hourly, "H", "A"),
        currency_cd=pl.lit("USD"),
        step=pl.when(hourly).then(pl.col("level") + 1),
        paygroup=pl.when(_EMPLOYED & (pl.col("spell") > 0) & (pl.col("family") == "TEC") & (pl.col("empl_rcd") > 0))
        .then(pl.lit(entities.SUPPLEMENTAL))
        .when(_EMPLOYED)
        .then(either(hourly, entities.FORTNIGHTLY, entities.MONTHLY)),
    ).pipe(with_rates)


def with_rates(rows: pl.DataFrame) -> pl.DataFrame:
    """The rates that follow from the hourly one."""
    annual = (pl.col("hourly_rt") * pl.col("fte") * HOURS_A_YEAR).round(2)
    return rows.with_columns(annual_rt=annual, comprate=pl.when(comp_frequency="H").then("hourly_rt").otherwise(annual))


def _with_status(rows: pl.DataFrame) -> pl.DataFrame:
    status = pl.col("action").replace_strict(STATUS_AFTER, default=None, return_dtype=pl.String)
    active = pl.col("empl_status").is_in(ACTIVE_STATUSES)
    last_day = pl.when(~active).then(pl.col("end") - days(1))
    since = pl.when(_OPENS).then("start").otherwise(_EFFDT)
    return rows.with_columns(
        empl_status=pl.coalesce(status, pl.when(_OPENS).then(pl.lit("A"))).forward_fill()
    ).with_columns(
        hr_status=either(active, "A", "I"),
        hire_dt=pl.col("start").min().over("person", "org_instance_ern"),
        last_hire_dt="start",
        asgn_start_dt="start",
        termination_dt=last_day,
        last_date_worked=last_day,
        asgn_end_dt=last_day,
        job_entry_dt=_set_by("PRO DEM JRC", since),
        dept_entry_dt=_set_by("XFR", since),
        position_entry_dt=pl.when(pl.col("position_nbr").is_not_null()).then(_set_by("XFR PRO DEM JRC", since)),
    )


def _with_entry(rows: pl.DataFrame, world: World, dice: Dice) -> pl.DataFrame:
    """When each row was typed in: mostly ahead of time, now and then months late, and never after today."""
    delay = dice.weighted("delay", {-21: 30, -14: 25, -6: 20, 0: 10, 5: 10, 40: 4, 300: 1})
    planned = _EFFDT + days(delay)
    recently = _EFFDT.clip(upper_bound=world.day) - days(dice.between("recently", 1, 21))
    converted = conversion_day(world) >= _EFFDT
    return rows.with_columns(
        action_dt=pl.when(converted).then(_EFFDT).when(planned <= world.day).then(planned).otherwise(recently),
        lastupdoprid=pl.when(~converted).then(dice.pick("clerk", CLERKS)),
    ).with_columns(lastupddttm=pl.when(~converted).then(dice.office_hours(pl.col("action_dt"))))
