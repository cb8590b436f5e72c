"""Degrees, which are posted weeks after the day that they bear, and now and then revoked."""

import polars as pl

from marq_assets.demo.university.campus.offerings import GRADUATE
from marq_assets.demo.university.campus.tables import DEGREE, DEGREE_PLAN
from marq_assets.demo.university.database import Rows, SourceFile
from marq_assets.demo.university.dice import Dice, days, either

_ACTION, _SUBJECT = pl.col("prog_action"), pl.col("subject")


def rows(plans: pl.DataFrame, dice: Dice) -> Rows:
    """From the plans of programme rows. Each row says on which day it is `entered`."""
    graduate, first = pl.col("acad_career") == GRADUATE, pl.col("plan_sequence") == 10
    earned = plans.filter(_ACTION == "COMP", dice.chance("is posted", 0.98)).with_columns(
        stdnt_degr=either(pl.col("opening") == "MATR", "01", "04"),
        degree=pl.when(graduate).then(pl.lit("MS")).otherwise(either(_SUBJECT.is_in(["ENGL", "HIST"]), "BA", "BS")),
    )
    second = earned.filter(first, ~graduate, _SUBJECT != "HIST", dice.chance("second degree", 0.02)).with_columns(
        stdnt_degr=pl.lit("02"), degree=pl.lit("BA"), acad_plan=pl.lit("HIST-MAJ")
    )
    # For some who leave, a certificate is all that they take away.
    ending = (_ACTION == "COMP") | ((_ACTION == "DISC") & (pl.col("fate") == "gives up"))
    certificates = plans.filter(first, ~graduate, ending, dice.chance("certificate", 0.1)).with_columns(
        stdnt_degr=pl.lit("03"), degree=pl.lit("CERT"), acad_plan=_SUBJECT + "-CRT"
    )
    awarded = (
        pl.concat([earned, second, certificates])
        .with_columns(degr_confer_dt="effdt", entered=pl.col("effdt") + days(dice.between("posted", 10, 50)))
        .with_columns(acad_degr_status=pl.lit("A"), degr_status_date="entered")
    )
    return {DEGREE: awarded.filter(first), DEGREE_PLAN: awarded}


def revoke(database: SourceFile, count: int) -> None:
    degrees = database.sample(DEGREE, "revoked", count, "acad_degr_status = 'A'")
    revoked = pl.lit("R")
    changed = database.update(DEGREE, degrees, acad_degr_status=revoked, degr_status_date=pl.lit(database.world.day))
    database.update(DEGREE_PLAN, database.matching(DEGREE_PLAN, degrees.select(DEGREE.key)), acad_degr_status=revoked)
    database.tell(DEGREE, "degrees revoked", changed)
