"""What is recorded as a student enters a career: applications, and residency."""

import polars as pl

from marq_assets.demo.university.campus.offerings import GRADUATE, term_codes
from marq_assets.demo.university.campus.tables import APPLICATION, RESIDENCY
from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import Dice, days, either


def rows(entrants: pl.DataFrame, dice: Dice) -> Rows:
    """From the programme rows that open a career. Each row says on which day it is `entered`."""
    entrants = entrants.with_columns(entered="action_dt")
    return {APPLICATION: _applications(entrants, dice), RESIDENCY: _residencies(entrants, dice)}


def _applications(entrants: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    undergraduate = dice.weighted("admitted as", {"FYR": 80, "TRN": 20})
    admitted = entrants.drop_nulls("adm_appl_nbr").with_columns(
        admit_type=pl.when(acad_career=GRADUATE).then(pl.lit("GRD")).otherwise(undergraduate),
        adm_appl_dt=pl.col("action_dt") - days(dice.between("applied", 30, 150)),
    )
    # Some who transfer had once applied as first-year students, and gone elsewhere.
    earlier = admitted.filter(dice.chance("applied before", 0.3), admit_type="TRN").with_columns(
        adm_appl_nbr="9" + pl.col("adm_appl_nbr").str.slice(1),
        admit_type=pl.lit("FYR"),
        adm_appl_dt=pl.col("adm_appl_dt") - days(730),
    )
    return pl.concat([admitted, earlier])


def _residencies(entrants: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    first = entrants.filter(dice.chance("has residency", 0.96)).with_columns(
        effective_term="admit_term", residency=either(dice.chance("in state", 0.68), "IS", "OS")
    )
    settled = first.filter(dice.chance("settles", 0.2), residency="OS").with_columns(
        effective_term=term_codes(pl.col("year") + 1, 2),
        residency=pl.lit("IS"),
        entered=pl.date(pl.col("year") + 1, 7, 10),
    )
    return pl.concat([first, settled]).with_columns(tuition_res="residency", residency_dt="entered")
