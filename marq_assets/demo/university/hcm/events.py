"""What happened in each spell: one dated action for every job row."""

from datetime import date

import polars as pl

from marq_assets.demo.university.dice import Dice, days
from marq_assets.demo.university.hcm.entities import LECTURERS
from marq_assets.demo.university.hcm.spells import NOTICE
from marq_assets.demo.university.world import World

_IN_A_YEAR = {
    "": 76,
    "XFR/EER": 3.5,
    "XFR/REO": 1.5,
    "PRO/NCP": 6,
    "DEM/VOL": 0.3,
    "JRC/JRC": 0.7,
    "POS/UPD": 2,
    "DTA/ ": 3,
    "DTA/FTE": 2,
    "LOA/FML": 2,
    "PLA/PAR": 2,
    "PLA/RES": 1,
}
_EFFDT, _START, _END, _EVENT = pl.col("effdt"), pl.col("start"), pl.col("end"), pl.col("event")


def conversion_day(world: World) -> date:
    """When the older system's records were copied in, as one row for each assignment."""
    return date(world.history_start.year - 2, 7, 1)


def events(spells: pl.DataFrame, dice: Dice, world: World) -> pl.DataFrame:
    """The spells' columns on each event, in order, with `effdt`, `effseq`, `action` and `action_reason`."""
    spells = spells.with_row_index("spell_id")
    in_order = [_openings(spells, dice, world), *_in_service(spells, dice, world), *_closings(spells, world)]
    dated = pl.concat(
        frame.select("spell_id", "effdt", "event", order=pl.lit(order)) for order, frame in enumerate(in_order)
    )
    # A return is entered with its leave, however far off it is.
    known = dated.filter((world.day + NOTICE >= _EFFDT) | _EVENT.is_in(["RFL/RFL", "RWB/ "]))
    place_in_day = pl.int_range(pl.len()).over("person", "empl_rcd", "effdt")
    return (
        known.join(spells, on="spell_id")
        .sort("person", "empl_rcd", "effdt", "spell", "order")
        .with_columns(
            effseq=place_in_day * dice.on("person", "effdt").pick("gap", [1, 1, 2]),
            action=_EVENT.str.head(3),
            action_reason=_EVENT.str.slice(4),
        )
    )


def _openings(spells: pl.DataFrame, dice: Dice, world: World) -> pl.DataFrame:
    converted = conversion_day(world)
    as_converted = dice.pick("converted as", ["DTA/CNV", "HIR/CNV"])
    return spells.filter(converted < _END).with_columns(
        effdt=_START.clip(lower_bound=converted),
        event=pl.when(converted > _START).then(as_converted).otherwise("opening"),
    )


def _closings(spells: pl.DataFrame, world: World) -> list[pl.DataFrame]:
    ended = spells.filter(world.day + NOTICE >= _END)
    return [
        ended.with_columns(effdt=_END.clip(lower_bound=conversion_day(world)), event="closing"),
        ended.drop_nulls("afterwards").with_columns(effdt=_END + days(60), event="afterwards"),
    ]


def _in_service(spells: pl.DataFrame, dice: Dice, world: World) -> list[pl.DataFrame]:
    converted = conversion_day(world)
    dice = dice.on("person", "empl_rcd", "year")
    last_year = _END.dt.year().clip(upper_bound=world.day.year + 1)
    years = (
        spells.filter(converted < _END, _START.dt.year() <= last_year, per_org="EMP")
        .select("spell_id", "person", "empl_rcd", "start", "end", "family", "managed_team")
        .with_columns(year=pl.int_ranges(_START.dt.year().clip(lower_bound=converted.year), last_year + 1))
        .explode("year")
    )

    def within(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(_EFFDT > _START, _EFFDT < _END, converted < _EFFDT, world.day + NOTICE >= _EFFDT)

    anniversary = pl.date("year", _START.dt.month(), _START.dt.day().clip(upper_bound=28))
    raises = years.filter(pl.col("year") > _START.dt.year()).with_columns(effdt=anniversary, event=pl.lit("PAY/MER"))
    lecturers, others = years.filter(family=LECTURERS), years.filter(pl.col("family") != LECTURERS)
    breaks = within(lecturers.with_columns(effdt=pl.date("year", 6, 1), event=pl.lit("SWB/SUM")))
    changes = within(
        others.filter(pl.col("managed_team").is_null())
        .with_columns(
            effdt=pl.date("year", 1, 1) + days(dice.between("changed on", 0, 364)),
            event=dice.weighted("change", _IN_A_YEAR),
        )
        .filter(_EVENT != "")
    )
    sweeteners = changes.filter(_EVENT.str.starts_with("XFR"), dice.chance("sweetened", 0.5))
    leaves = changes.filter(_EVENT.str.head(3).is_in(["LOA", "PLA"]))
    returns = [
        leaves.with_columns(effdt=_EFFDT + days(dice.between("away", 30, 120)), event=pl.lit("RFL/RFL")),
        breaks.with_columns(effdt=pl.date("year", 8, 16), event=pl.lit("RWB/ ")),
    ]
    return [
        *(frame.filter(_EFFDT < _END) for frame in returns),
        changes,
        breaks,
        sweeteners.with_columns(event=pl.lit("PAY/EQU")),
        within(raises),
    ]
