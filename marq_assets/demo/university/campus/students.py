"""Students and their programmes. A programme row is entered months ahead, before enrolment opens for its term."""

from dataclasses import replace

import polars as pl

from marq_assets.demo.university import people
from marq_assets.demo.university.campus import admissions, degrees, holds, offerings, tables
from marq_assets.demo.university.campus.offerings import GRADUATE, INSTITUTION, SUBJECTS, UNDERGRADUATE, Term
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import Dice, days, either, nth, padded
from marq_assets.demo.university.hcm.entities import entities
from marq_assets.demo.university.hcm.spells import arrivals
from marq_assets.demo.university.world import World

_FIRST_ID = 20_000_000
_LONGEST_STUDY = 5
_ONE_EMPLOYEE_IN = 25
_STATUS_AFTER = people.codes("MATR AC, ACTV AC, PRGC AC, RLOA AC, LEAV LA, DISC DC, WADM CN, COMP CM")
_FATES = {"steady": 58, "changes": 14, "pauses": 3, "leaves": 10, "gives up": 12, "never comes": 3}
_TOLD = {tables.PROGRAM: "new programme rows", tables.DEGREE: "degrees posted"}
_SPRING, _SUMMER, _FALL = range(3)
_FATE, _OPENS = pl.col("fate"), pl.col("prog_action") == pl.col("opening")
_YEAR, _GRADUATE = pl.col("year"), pl.col("acad_career") == GRADUATE


def admit(database: SourceFile) -> None:
    """Writes the people, programme rows, admissions and degrees that are newly entered."""
    world = database.world
    dice = world.dice("students", "student")
    programs = _program_rows(_careers(_students(world, dice), dice), dice).with_columns(entered="action_dt")
    is_news = pl.col("entered").is_between(world.news_from, world.day)
    newcomers = programs.filter(is_news, prog_action="MATR")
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
    programs = programs.join(database.frame("select emplid from ps_person"), "emplid", "semi", maintain_order="left")
    plans = _plans(programs, dice)
    records = {tables.PROGRAM: programs, tables.PLAN: plans}
    for table, rows in {
        **records,
        **admissions.rows(programs.filter(_OPENS), dice),
        **degrees.rows(plans, dice),
    }.items():
        written = database.insert(table, rows.filter(is_news))
        if table in _TOLD:
            database.tell(table, _TOLD[table], written)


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
    second_career = _GRADUATE & pl.col("emplid").is_duplicated()
    rows = active.filter(dice.chance("stays", 0.15 if summer else 1)).with_columns(
        strm=pl.lit(term.strm),
        academic_load=either(second_career | dice.chance("part-time", 1 if summer else 0.12), "P", "F"),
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
        pl.DataFrame({"student": range((world.day.year - first + 2) * places)})
        .with_columns(year=student // places + first)
        .filter(dice.chance("came", 0.8 + (_YEAR - first) * 0.014))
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


def _careers(students: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    """How each career will go. A few undergraduates begin a master's degree in their last year."""
    years = pl.when(_GRADUATE).then(2).otherwise(dice.weighted("years", {4: 66, 5: 23, 6: 7, 7: 4}))
    first = students.with_columns(fate=dice.weighted("fate", _FATES)).with_columns(
        opening=pl.lit("MATR"),
        season=pl.when(_GRADUATE).then(_FALL).otherwise(dice.weighted("season", {_SPRING: 5, _SUMMER: 6, _FALL: 89})),
        last_year=_YEAR + years + (_FATE == "pauses"),
        adm_appl_nbr=pl.when(dice.chance("applied", 0.98)).then(padded(pl.col("student") * 2, 8)),
    )
    second = first.filter(~_GRADUATE, dice.chance("goes on", 0.06), fate="steady").with_columns(
        opening=pl.lit("ACTV"),
        acad_career=pl.lit(GRADUATE),
        season=_FALL,
        year=pl.col("last_year") - 1,
        last_year=pl.col("last_year") + 1,
        adm_appl_nbr=padded(pl.col("student") * 2 + 1, 8),
    )
    return pl.concat([first, second], how="vertical_relaxed")


def _program_rows(careers: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    season, in_august = pl.col("season"), dice.chance("finishes in August", 0.12)
    begins = pl.date(_YEAR, nth([1, 6, 8], season), nth([16, 2, 26], season))
    steps = (
        (pl.col("opening"), pl.lit(True), begins),
        (pl.lit("WADM"), _FATE == "never comes", begins),
        (pl.lit("PRGC"), _FATE == "changes", pl.date(_YEAR + 1, 8, 26)),
        (pl.lit("LEAV"), _FATE == "pauses", pl.date(_YEAR + 1, 8, 26)),
        (pl.lit("RLOA"), _FATE == "pauses", pl.date(_YEAR + 2, 8, 26)),
        (pl.lit("DISC"), _FATE == "leaves", pl.date(_YEAR + 1, dice.pick("leaves in", [1, 6]), 2)),
        (pl.lit("DISC"), _FATE == "gives up", pl.date(pl.col("last_year") - 1, 1, 2)),
        (pl.lit("COMP"), _FATE.is_in(["steady", "changes", "pauses"]), pl.date("last_year", 5 + 3 * in_august, 20)),
    )
    rows = pl.concat(careers.filter(who).with_columns(prog_action=action, effdt=effdt) for action, who, effdt in steps)
    changed = (_FATE == "changes") & ~_OPENS
    return rows.with_columns(
        subject=pl.when(changed).then(_subject(dice, "second thoughts")).otherwise(_subject(dice, "subject"))
    ).with_columns(
        stdnt_car_nbr=0,
        effseq=1 + (pl.col("prog_action") == "WADM"),
        institution=pl.lit(INSTITUTION),
        campus=pl.lit("MAIN"),
        acad_prog=pl.col("acad_career").str.head(1) + pl.col("subject"),
        prog_status=pl.col("prog_action").replace(_STATUS_AFTER),
        action_dt=pl.col("effdt") - days(dice.between("entered", 75, 130)),
        admit_term=offerings.term_codes(_YEAR, season),
        completion_term=pl.when(prog_action="COMP").then(offerings.term_codes(pl.col("last_year"), in_august)),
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
