"""Who worked from when to when. A spell is one unbroken stretch of one assignment."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from marq_assets.demo.university.dice import Dice, days, padded
from marq_assets.demo.university.hcm.actions import WAYS_TO_LEAVE
from marq_assets.demo.university.hcm.entities import MANAGERS, Entity
from marq_assets.demo.university.world import DAY, World

# How far ahead job rows are entered.
NOTICE = 21 * DAY


class Spell(NamedTuple):
    """`begins` and `ends` count days from the person's arrival. What is left open is left to chance."""

    empl_rcd: int = 0
    begins: int = 0
    ends: int | None = None
    opening: str = "HIR/NEW"
    closing: str | None = None
    afterwards: str | None = None
    org_instance_ern: int = 0
    per_org: str = "EMP"
    job_indicator: str = "P"
    fte: float | None = None
    family: str | None = None
    lost_department: str | None = None


_SECOND = Spell(1, 200, 1400, "ADL/ADL", "TER/END", job_indicator="S", fte=0.2, family="TEC")
_CONTRACTOR = Spell(ends=500, opening="ADD/ ", closing="COM/END", per_org="CWR")
_SALARIED = Spell(family="ADM", fte=1.0)

# Careers out of the ordinary, and how many rounds of ROUND people pass between two of each.
ROUND = 40
STORIES: dict[str, tuple[int, tuple[Spell, ...]]] = {
    "a second job for a time": (1, (_SALARIED, _SECOND)),
    "a second job for good": (2, (_SALARIED, _SECOND._replace(ends=None))),
    "a contractor": (1, (_CONTRACTOR,)),
    "rehired": (2, (Spell(ends=600), Spell(begins=1100, opening="REH/REH"))),
    "rehired on a new record": (4, (Spell(ends=500), Spell(1, 900, org_instance_ern=1))),
    "rehired the same day": (8, (Spell(ends=700, closing="TER/END"), Spell(begins=700, opening="REH/REH"))),
    "gone before the conversion": (4, (Spell(begins=-9000, ends=-7000, closing="TER/CNV"),)),
    "both jobs end together": (4, (Spell(ends=1400), _SECOND)),
    "an unpaid courtesy appointment": (4, (Spell(), _SECOND._replace(fte=0.0))),
    "no record 0": (8, (Spell(1, org_instance_ern=1),)),
    "two primary jobs": (50, (_SALARIED, _SECOND._replace(ends=None, job_indicator="P"))),
    "the primary job ends first": (
        8,
        (Spell(ends=800), _SECOND._replace(ends=None, opening="HIR/NEW", org_instance_ern=1, fte=0.5)),
    ),
    "a contractor who is taken on": (4, (_CONTRACTOR, Spell(1, 500, org_instance_ern=1))),
    "a visiting scholar": (3, (_CONTRACTOR._replace(opening="POI/ ", per_org="POI", job_indicator="N", fte=0.0),)),
    "no job at all": (2, ()),
    "paid after leaving": (6, (Spell(ends=1200, closing="TWP/SEV", afterwards="TER/REO"),)),
    "gone within the month": (8, (Spell(begins=2, ends=20, closing="TER/RES"),)),
    "corrected after leaving": (4, (Spell(ends=900, afterwards="DTA/COR"),)),
    "in a department that nobody set up": (25, (Spell(ends=300, lost_department="00000"),)),
}
_LONGEST_STORY = 1500

_SPELLS = pl.DataFrame(
    [
        {"story": story, "spell": order, **spell._asdict()}
        for story, spells in enumerate([*(spells for _, spells in STORIES.values()), (Spell(),)])
        for order, spell in enumerate(spells)
    ]
)
_ORDINARY = len(STORIES)


def arrivals(numbers: Sequence[int], entity: Entity, world: World) -> pl.DataFrame:
    """The lowest numbers manage a team each, and the next take over every second team. The rest are staff."""
    dice = world.dice(entity.company, "person")
    person, story = pl.col("person"), pl.col("story")
    staff_number = person - entity.teams - entity.teams // 2 - 1
    rounds = (staff_number % ROUND).replace_strict(dict(enumerate(n for n, _ in STORIES.values())), default=None)
    span = (world.day - world.history_start).days
    # The first of each story lies wholly in the past, so that even a small university has them all.
    story_span = pl.when(staff_number < ROUND).then(span - _LONGEST_STORY).otherwise(span)
    since = (
        pl.when(person == entity.people)
        .then(world.day + NOTICE)
        .when(story != _ORDINARY)
        .then((world.history_start + days(dice.between("arrival", 0, story_span))).dt.month_start())
        .when((person <= entity.teams) | dice.chance("veteran", 0.48))
        .then(world.history_start - days((dice.roll("arrival") ** 2 * 8000).cast(pl.Int64) + 1))
        .otherwise(world.history_start + days(dice.between("arrival", 0, span + NOTICE.days)))
    )
    has_story = (staff_number >= 0) & (staff_number // ROUND % rounds == 0) & (person != entity.people)
    return (
        pl.DataFrame({"person": numbers}, {"person": pl.Int64})
        .with_columns(story=pl.when(has_story).then(staff_number % ROUND).otherwise(_ORDINARY))
        .with_columns(
            emplid=padded(person, 8),
            since=since,
            exemplar=staff_number.is_between(0, ROUND - 1) & (story != _ORDINARY),
            managed_team=pl.when(person <= entity.teams)
            .then(person - 1)
            .when(staff_number < 0)
            .then((person - entity.teams) * 2 - 1),
        )
        .with_columns(
            handover=world.history_start + days(dice.on("managed_team").between("handover", 300, span - 300)),
        )
        .with_columns(
            since=pl.when(person > entity.teams, staff_number < 0)
            .then(pl.col("handover") + days(dice.pick("vacancy", [0, 0, 17, 45, 90])))
            .otherwise("since")
        )
    )


def spells(arrived: pl.DataFrame, entity: Entity, world: World) -> pl.DataFrame:
    dice = world.dice(entity.company, "person")
    manager = pl.col("managed_team").is_not_null()
    family = dice.weighted("family", {family.family: family.share for family in entity.families})
    return (
        arrived.join(_SPELLS, on="story", maintain_order="left_right")
        .with_columns(
            start=pl.col("since") + days(pl.col("begins")),
            family=pl.when(manager).then(pl.lit(MANAGERS)).otherwise(pl.coalesce("family", family)),
            closing=pl.coalesce("closing", dice.weighted("closing", WAYS_TO_LEAVE)),
        )
        .with_columns(
            end=pl.when(pl.col("ends").is_not_null())
            .then(pl.col("since") + days(pl.col("ends")))
            .when(pl.col("person") <= entity.teams, pl.col("managed_team") % 2 == 1)
            .then("handover")
            .when(manager | pl.col("exemplar"))
            .then(date.max)
            .otherwise(_leaving_day(entity, world, dice))
        )
    )


def _leaving_day(entity: Entity, world: World, dice: Dice) -> pl.Expr:
    """One day for all of a person's jobs, so an additional job never outlasts the one that holds the hire."""
    mean_years = pl.col("family").first().over("person").replace_strict({f.family: f.stay for f in entity.families})
    stay = (-(1 - dice.roll("stay")).log() * mean_years * 365).cast(pl.Int64)
    at_least = pl.when(story=_ORDINARY).then(90).otherwise(_LONGEST_STORY)
    # Those who came before the history starts had survived until shortly before it.
    day = pl.col("since").clip(lower_bound=world.history_start - 400 * DAY) + days(at_least + stay)
    custom = dice.roll("leaving day")
    return pl.when(custom < 0.35).then(day.dt.month_start()).when(custom < 0.5).then(day.dt.month_end()).otherwise(day)
