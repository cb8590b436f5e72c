"""Founds the university's databases, and plays them forward."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from marq_assets.demo.university import ledger
from marq_assets.demo.university.campus import registrar
from marq_assets.demo.university.campus import tables as campus_tables
from marq_assets.demo.university.database import Happening, file_of, opened
from marq_assets.demo.university.hcm import history as hcm_history
from marq_assets.demo.university.hcm import tables as hcm_tables
from marq_assets.demo.university.hcm.entities import entities
from marq_assets.demo.university.payroll import runs
from marq_assets.demo.university.payroll import tables as payroll_tables
from marq_assets.demo.university.world import DAY, World
from marq_assets.project.errors import MarqError

SOURCES: dict[str, tuple[str, ...]] = {"UNIV": ("hcm",), "HOSP": ("hcm",), "CAMPUS": ("campus",), "IFS": ("ifs",)}
FEWEST_EMPLOYEES, MOST_EMPLOYEES = 10, 1_000_000

_HCM_TABLES = (*hcm_tables.TABLES, *payroll_tables.TABLES)
_STATE_FILE = "university.json"
_STATE = TypeAdapter(World)


@dataclass(frozen=True)
class Night:
    day: date
    happenings: list[Happening]


def found(folder: Path, *, employees: int, seed: int, day: date) -> None:
    """Creates the sources as they stood on the evening of `day`. `employees` counts leavers too."""
    if not FEWEST_EMPLOYEES <= employees <= MOST_EMPLOYEES:
        raise MarqError(
            f"The simulator cannot make {employees:,} employees: ask for {FEWEST_EMPLOYEES} to {MOST_EMPLOYEES:,}."
        )
    for path in (file_of(folder, source) for source in SOURCES):
        if path.exists():
            raise MarqError(f"{path} already exists. Choose another folder, or delete this one.")
    folder.mkdir(parents=True, exist_ok=True)
    world = World(employees, seed, founded=day, day=day)
    for entity in entities(world):
        with opened(folder, entity.source, world) as database, database.creating(_HCM_TABLES):
            hcm_history.write(database, entity, world)
            runs.write_history(database, entity)
    with opened(folder, "CAMPUS", world) as database, database.creating(campus_tables.TABLES):
        registrar.write_history(database)
    with opened(folder, "IFS", world) as database, database.creating(ledger.TABLES):
        ledger.write_history(database)
    _save(folder, world)


def play_night(folder: Path) -> Night:
    """Plays the next day in place."""
    yesterday = _load(folder)
    world = replace(yesterday, day=yesterday.day + DAY)
    _save(folder, world)
    return Night(world.day, [])


def current_day(folder: Path) -> date:
    return _load(folder).day


def reorganise_ledger(folder: Path) -> None:
    raise NotImplementedError


def _load(folder: Path) -> World:
    path = folder / _STATE_FILE
    try:
        return _STATE.validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise MarqError(
            f"{folder} holds no simulated university: {path.name} cannot be read. Run `marq demo`."
        ) from error


def _save(folder: Path, world: World) -> None:
    (folder / _STATE_FILE).write_bytes(_STATE.dump_json(world, indent=2))
