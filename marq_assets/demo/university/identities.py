"""A night's changes to people, in HCM and Campus Solutions alike."""

from collections.abc import Sequence

import polars as pl

from marq_assets.demo.university import demographics, people
from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.people import ADDRESS, NAMES, PERSON

# The highest number stays in use, or the next newcomer would be given it.
_NOT_THE_NEWEST = "emplid < (select max(emplid) from ps_person where emplid < 'A')"


def play(database: SourceFile, tables: Sequence[SourceTable], *, may_change_id: str, may_be_mistaken: str) -> None:
    """The two conditions say whom, of the rows `t` of ps_person, the ID Change and ID Delete processes may pick."""
    world = database.world
    personal = [table for table in tables if "emplid" in table.columns]
    renumbered = database.sample(PERSON, "ID", world.count("ID", 0, turn=9), f"{_NOT_THE_NEWEST} and {may_change_id}")
    for emplid in renumbered["emplid"]:
        _change_id(database, tables, emplid)
    count = world.count("mistake", 0, turn=5)
    mistaken = database.sample(PERSON, "mistake", count, f"{_NOT_THE_NEWEST} and {may_be_mistaken}")
    for table in personal:
        database.delete(table, mistaken, on=["emplid"])
    database.tell(PERSON, "people entered by mistake deleted", mistaken.height)
    _rename_and_move(database)
    demographics.play(database)


def _change_id(database: SourceFile, tables: Sequence[SourceTable], old: str) -> None:
    new = f"K{database.world.day:%y%m%d}"
    if database.value("select count(*) from ps_person where emplid = ?", new):
        return
    for table in tables:
        for column in ("emplid", "supervisor_id"):
            if column in table.columns:
                database.value(f"update {table.name} set {column} = ? where {column} = ?", new, old)
    database.tell(PERSON, "IDs changed in every table", 1)


def _rename_and_move(database: SourceFile) -> None:
    world = database.world
    everyone = database.size(PERSON)
    dice = world.todays_dice(database.source, "emplid")
    dated = {"effdt": pl.lit(world.day), "lastupddttm": pl.lit(world.now)}
    count = world.count("names", everyone / 20_000, turn=3)
    names = database.sample(NAMES, "names", count, "name_type = 'PRI' and effdt < ?", world.day)
    renamed = people.spelled(names.with_columns(**dated, last_name=dice.pick("last", people.SURNAMES)))
    database.tell(NAMES, "changes of name", database.insert(NAMES, renamed))
    homes = database.sample(ADDRESS, "moves", world.count("moves", everyone / 700, turn=7), "effdt < ?", world.day)
    moved = homes.with_columns(**dated, city=dice.pick("town", people.TOWNS))
    database.tell(ADDRESS, "changes of address", database.insert(ADDRESS, moved))
