"""Students and their programmes. A programme row is entered months ahead, before enrolment opens for its term."""

from dataclasses import replace

import polars as pl

from marq_assets.demo.university import people
from marq_assets.demo.university.campus import holds, offerings, tables
from marq_assets.demo.university.campus.offerings import GRADUATE, INSTITUTION, SUBJECTS, UNDERGRADUATE, Term
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import Dice, days, either, padded
from marq_assets.demo.university.hcm.entities import entities
from marq_assets.demo.university.hcm.spells import arrivals
from marq_assets.demo.university.world import World

_FIRST_ID = 20_000_000
_LONGEST_STUDY = 5
_ONE_EMPLOYEE_IN = 25
_STATUS_AFTER = {"MATR": "AC", "PRGC": "AC", "RLOA": "AC", "LEAV": "LA", "DISC": "DC", "COMP": "CM"}
_YEAR, _GRADUATE = pl.col("year"), pl.col("acad_career") == GRADUATE


def admit(database: SourceFile) -> None:
    """Writes the people and programme rows that are newly entered."""
    world = database.world
    dice = world.dice("students", "student")
    students = _students(world, dice)
    news = _program_rows(students, dice).filter(pl.col("action_dt").is_between(world.news_from, world.day))
    newcomers = news.filter(prog_action="MATR")
    # Staff who study are the same people as in HCM.
    staff_dice = world.dice(entities(world)[0].company, "emplid")
    kinds = (
        (newcomers.filter(pl.col("since").is_not_null()), staff_dice, (22, 44)),
        (newcomers.filter(pl.col("since").is_null(), _GRADUATE), dice.on("emplid"), (22, 30)),
        (newcomers.filter(pl.col("since").is_null(), ~_GRADUATE), dice.on("emplid"), (17, 19)),
    )
    for rows, their_dice, ages in kinds:
        if rows.height:
            known = rows.with_columns(since=pl.coalesce("since", "action_dt"))
            database.insert_all(people.person_rows(known, their_dice, world.day, ages))
    holds.register(database, newcomers)
    present = database.matching(people.PERSON, news.select("emplid"))
    news = news.join(present, on="emplid", how="semi", maintain_order="left")
    database.tell(tables.PROGRAM, "new programme rows", database.insert(tables.PROGRAM, news))
    database.insert(tables.PLAN, _plans(news, dice))


def activate(database: SourceFile, term: Term) -> None:
    """Lets those enrol whose programme is active when the term begins. Few stay for the summer."""
    dice = database.world.dice(f"terms {term.strm}", "emplid")
    active = database.frame(
        """select emplid, acad_career, institution, stdnt_car_nbr, acad_prog as acad_prog_primary,
            ($1 - min(effdt) over (partition by emplid, acad_career)) // 360 as years
        from ps_acad_prog where effdt <= $1
        qualify row_number() over (partition by emplid, acad_career order by effdt desc, effseq desc, stdnt_car_nbr) = 1
            and prog_status = 'AC'
        order by all""",
        term.begins,
    )
    summer = term.season == "Summer"
    rows = active.filter(dice.chance("stays", 0.15 if summer else 1)).with_columns(
        strm=pl.lit(term.strm),
        academic_load=either(dice.chance("part-time", 1 if summer else 0.12), "P", "F"),
        acad_level_bot=pl.when(_GRADUATE).then(pl.lit("GR")).otherwise(padded(pl.col("years").clip(0, 3) * 10 + 10, 2)),
        elig_to_enroll=pl.lit("Y"),
        withdraw_code=pl.lit("NWD"),
    )
    database.tell(tables.CAREER_TERM, "students activated for a term", database.insert(tables.CAREER_TERM, rows))


def _students(world: World, dice: Dice) -> pl.DataFrame:
    """Every cohort, from one that was finishing in the first year taught. Some places stay empty, fewer each year."""
    first, places, student = offerings.first_taught(world) - _LONGEST_STUDY, offerings.intake(world), pl.col("student")
    university = entities(world)[0]
    cohorts = (
        pl.DataFrame({"student": range((world.day.year - first + 1) * places)})
        .with_columns(year=student // places + first)
        .filter(dice.chance("came", 0.8 + (_YEAR - first) * 0.018))
        .with_columns(person=pl.when(student % _ONE_EMPLOYEE_IN == 0).then(university.people - student // 5 - 1))
    )
    numbers = cohorts.filter(pl.col("person") > 0)["person"].to_list()
    staff = arrivals(numbers, university, replace(world, day=world.founded)).select("person", "since")
    employed = pl.col("since") < pl.date(_YEAR, 1, 1)
    return cohorts.join(staff, on="person", how="left", maintain_order="left").with_columns(
        since=pl.when(employed).then("since"),
        emplid=padded(pl.when(employed).then("person").otherwise(student + _FIRST_ID), 8),
        acad_career=either(employed | dice.chance("graduate", 0.25), GRADUATE, UNDERGRADUATE),
    )


def _subject(dice: Dice, name: str) -> pl.Expr:
    return dice.weighted(name, dict(SUBJECTS.select("subject", "share").rows()))


def _program_rows(students: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    fate = pl.col("fate")
    students = students.with_columns(
        fate=dice.weighted("fate", {"steady": 66, "leaves": 14, "changes": 14, "pauses": 6}),
    ).with_columns(last_year=_YEAR + pl.when(_GRADUATE).then(2).otherwise(4) + (fate == "pauses"))
    steps = (
        ("MATR", pl.lit(True), pl.date(_YEAR, 8, 26)),
        ("PRGC", fate == "changes", pl.date(_YEAR + 1, 8, 26)),
        ("LEAV", fate == "pauses", pl.date(_YEAR + 1, 8, 26)),
        ("RLOA", fate == "pauses", pl.date(_YEAR + 2, 8, 26)),
        ("DISC", fate == "leaves", pl.date(_YEAR + 1, dice.pick("leaves in", [1, 6]), 2)),
        ("COMP", fate != "leaves", pl.date("last_year", 5, 20)),
    )
    rows = pl.concat(
        students.filter(who).with_columns(prog_action=pl.lit(action), effdt=effdt) for action, who, effdt in steps
    )
    years = range(rows.select(_YEAR.min()).item(), rows.select(pl.max("last_year")).item() + 1)
    changed = (fate == "changes") & (pl.col("prog_action") != "MATR")
    return rows.with_columns(
        subject=pl.when(changed).then(_subject(dice, "second thoughts")).otherwise(_subject(dice, "subject"))
    ).with_columns(
        stdnt_car_nbr=0,
        effseq=1,
        institution=pl.lit(INSTITUTION),
        campus=pl.lit("MAIN"),
        acad_prog=pl.col("acad_career").str.head(1) + pl.col("subject"),
        prog_status=pl.col("prog_action").replace(_STATUS_AFTER),
        action_dt=pl.col("effdt") - days(dice.between("entered", 75, 130)),
        admit_term=_YEAR.replace_strict({year: offerings.term_code(year, 2) for year in years}),
        completion_term=pl.when(prog_action="COMP").then(
            pl.col("last_year").replace_strict({year: offerings.term_code(year, 0) for year in years})
        ),
    )


def _plans(programs: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    """Copied to every programme row."""
    first = programs.with_columns(
        acad_plan=pl.col("subject") + either(_GRADUATE, "-MS", "-MAJ"),
        plan_sequence=10,
        declare_dt=pl.date(_YEAR, 8, 26),
        req_term="admit_term",
    )
    other = _subject(dice, "second plan")
    second = first.filter(~_GRADUATE, dice.chance("has two plans", 0.3), other != pl.col("subject")).with_columns(
        acad_plan=other + dice.pick("second plan is", ["-MAJ", "-MIN"]), plan_sequence=20
    )
    return pl.concat([first, second])
