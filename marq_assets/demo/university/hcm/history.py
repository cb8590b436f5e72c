"""One legal entity's HCM database as it stands at the founding."""

import polars as pl

from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.hcm import records, tables
from marq_assets.demo.university.hcm.entities import Entity
from marq_assets.demo.university.hcm.events import events
from marq_assets.demo.university.hcm.jobs import job_rows
from marq_assets.demo.university.hcm.setup import setup
from marq_assets.demo.university.hcm.spells import arrivals, spells
from marq_assets.demo.university.people import person_rows
from marq_assets.demo.university.world import World

PEOPLE_AT_ONCE = 10_000


def write(database: SourceFile, entity: Entity, world: World) -> None:
    database.insert_all(setup(entity, world))
    dice = world.dice(entity.company, "emplid")
    everyone = range(1, entity.people + 1)
    positions = []
    for first in range(0, entity.people, PEOPLE_AT_ONCE):
        arrived = arrivals(everyone[first : first + PEOPLE_AT_ONCE], entity, world)
        jobs = job_rows(events(spells(arrived, entity, world), dice, world), entity, world)
        database.insert_all(person_rows(arrived, dice, world.day))
        database.insert(tables.JOB, jobs)
        database.insert_all(records.assignment_rows(jobs, dice))
        positions.append(records.position_rows(jobs).select(list(tables.POSITION.columns)))
    # People of different batches share the managers' and the pooled positions.
    database.insert(
        tables.POSITION, pl.concat(positions).unique(tables.POSITION.key, keep="first", maintain_order=True)
    )
