"""The two legal entities: their departments, kinds of work and teams."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from marq_assets.demo.university.dice import nth, padded
from marq_assets.demo.university.people import codes
from marq_assets.demo.university.world import World

SHARED = "SHARE"
MONTHLY, FORTNIGHTLY, SUPPLEMENTAL = "MON", "BWK", "SUP"
MANAGERS, LECTURERS, ASSISTANTS = "MGT", "LEC", "AST"
POOLED_POSITIONS, MANAGER_POSITIONS = 80_000_000, 90_000_000
LEVELS = 3


class Family(NamedTuple):
    """A ladder of job codes. `salary` is a beginner's in 2020, and `stay` the mean length of a job in years."""

    family: str
    titles: str
    salary: int
    hourly: bool
    stay: int
    share: int


_COMMON = (
    Family(MANAGERS, "Manager, Director, Executive Director", 92_000, False, 15, 0),
    Family("ADM", "Coordinator, Administrator, Senior Administrator", 47_000, False, 11, 22),
    Family("TEC", "Analyst, Systems Engineer, Architect", 63_000, False, 9, 10),
    Family("FAC", "Custodian, Technician, Foreman", 34_000, True, 10, 14),
    Family(ASSISTANTS, "Student Assistant, Office Assistant, Senior Assistant", 27_000, True, 3, 8),
)


@dataclass(frozen=True)
class Entity:
    source: str
    company: str
    name: str
    department_names: str
    families: tuple[Family, ...]
    people: int

    @property
    def teams(self) -> int:
        return max(2, self.people // 18)

    @property
    def departments(self) -> pl.DataFrame:
        """The second is downtown, under a SETID of its own, where its code means something else than on campus."""
        names = [name.strip() for name in self.department_names.split(",")]
        downtown = pl.col("department") == 1
        return (
            pl.DataFrame({"department": range(len(names)), "department_name": names})
            .with_columns(
                deptid=padded(pl.when(downtown).then(0).otherwise("department") * 100 + 1000, 5),
                business_unit=pl.when(downtown).then(pl.lit("CITY")).otherwise(pl.lit("MAIN")),
                setid_dept=pl.when(downtown).then(pl.lit("CITY")).otherwise(pl.lit(SHARED)),
                location=pl.when(downtown).then(pl.lit("TOWER")).otherwise(nth(_ON_CAMPUS, pl.col("department") % 4)),
            )
            .with_columns(setid_location="business_unit", company=pl.lit(self.company))
        )

    @property
    def jobcodes(self) -> pl.DataFrame:
        ladders = pl.DataFrame(self.families).with_columns(title=pl.col("titles").str.split(", "))
        hourly = pl.col("hourly")
        return (
            ladders.explode("title")
            .with_columns(level=pl.int_range(pl.len()).over("family"))
            .select(
                *("family", "level", "title", "salary", "hourly"),
                jobcode=pl.col("family") + padded(pl.col("level") + 1, 3),
                sal_admin_plan="family",
                grade=padded(pl.col("level") + 1, 2),
                flsa_status=pl.when(hourly).then(pl.lit("N")).otherwise(pl.lit("X")),
            )
        )


LOCATIONS = codes("HALL Founders Hall, SCI Science Center, LIB Memorial Library, WEST West Wing, TOWER Downtown Tower")
_ON_CAMPUS = list(LOCATIONS)[:4]


def entities(world: World) -> tuple[Entity, Entity]:
    at_hospital = world.employees * 3 // 10
    university = Entity(
        "UNIV",
        "UNV",
        "Lakeport University",
        """Office of the President, Continuing Education, Biology, Computer Science, History, Facilities, Mathematics,
        Business School, Library, Chemistry, Student Affairs, English, Engineering, Finance, Psychology, Law School""",
        (
            *_COMMON,
            Family("PRF", "Assistant Professor, Associate Professor, Professor", 78_000, False, 20, 28),
            Family(LECTURERS, "Instructor, Lecturer, Senior Lecturer", 52_000, False, 7, 7),
            Family("RES", "Postdoctoral Fellow, Research Scientist, Principal Scientist", 54_000, False, 6, 11),
        ),
        world.employees - at_hospital,
    )
    hospital = Entity(
        "HOSP",
        "HSP",
        "Lakeport University Hospital",
        "Hospital Administration, Downtown Clinic, Emergency, Surgery, Pediatrics, Radiology, Pharmacy, Cardiology",
        (
            *_COMMON,
            Family("NUR", "Staff Nurse, Charge Nurse, Nurse Practitioner", 66_000, True, 9, 45),
            Family("MED", "Physician, Senior Physician, Chief of Service", 165_000, False, 14, 16),
        ),
        at_hospital,
    )
    return university, hospital
