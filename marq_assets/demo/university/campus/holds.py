"""FERPA holds, which students place and lift."""

import polars as pl

from marq_assets.demo.university.campus.tables import PERSON_SA
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import either


def register(database: SourceFile, newcomers: pl.DataFrame) -> None:
    """A few students never get a row."""
    dice = database.world.dice("holds", "emplid")
    known = newcomers.filter(dice.chance("has a row", 0.95))
    database.insert(PERSON_SA, known.with_columns(ferpa=either(dice.chance("held", 0.04), "Y", "N")))


def play(database: SourceFile) -> None:
    expected = database.size(PERSON_SA) / 5_000
    for what, turn, before, after in (("FERPA holds placed", 1, "N", "Y"), ("FERPA holds lifted", 8, "Y", "N")):
        asked = database.sample(PERSON_SA, what, database.world.count(what, expected, turn), "ferpa = ?", before)
        database.tell(PERSON_SA, what, database.update(PERSON_SA, asked, ferpa=pl.lit(after)))
