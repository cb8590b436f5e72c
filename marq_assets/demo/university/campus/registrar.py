"""The registrar's year: terms open, fill and are graded, and old records are tidied."""

import polars as pl

from marq_assets.demo.university.campus import degrees, enrolments, holds, offerings, students
from marq_assets.demo.university.campus.tables import CLASS, ENROLMENT, SESSION, TERM
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.world import DAY


def write_history(database: SourceFile) -> None:
    database.insert_all(offerings.setup(database.world))
    _follow_calendar(database)
    degrees.revoke(database, 1)


def play(database: SourceFile) -> None:
    _change_old_grades(database)
    _back_date_drops(database)
    degrees.revoke(database, database.world.count("revoked", 0, turn=4))
    holds.play(database)
    if database.world.count("purge", 0, turn=6):
        _purge_drops(database)
    _follow_calendar(database)


def _follow_calendar(database: SourceFile) -> None:
    world = database.world
    terms = offerings.term_rows(world).filter(pl.col("term_begin_dt") >= world.news_from)
    database.insert_all({TERM: terms, SESSION: offerings.session_rows(terms)})
    students.admit(database)
    for term in offerings.terms(world):
        if term.opens > world.day or term.ends + enrolments.GRADING_DAYS * DAY < world.news_from:
            continue
        if term.opens >= world.news_from:
            database.tell(CLASS, "classes published", database.insert(CLASS, offerings.class_rows(term, world)))
            students.activate(database, term)
        elif term.cancels == world.day:
            cancelled = offerings.class_rows(term, world).filter(class_stat="X")
            database.tell(CLASS, "classes cancelled", database.update(CLASS, cancelled, class_stat=pl.lit("X")))
        enrolments.write(database, term)


def _change_old_grades(database: SourceFile) -> None:
    """Each is raised. Half are changed by a batch program, which leaves the stamp alone."""
    world = database.world
    count = 1 + world.count("grades", database.size(ENROLMENT) / 700)
    old = database.sample(ENROLMENT, "grades", count, "crse_grade_off in ('B', 'C', 'D', 'F')")
    better = pl.col("crse_grade_off").replace({"B": "B+", "C": "B", "D": "C", "F": "D"})
    stamped = world.todays_dice("grades", *ENROLMENT.key).chance("stamped", 0.5)
    stamp = pl.when(stamped).then(world.day).otherwise("last_upd_dt_stmp")
    changed = database.update(ENROLMENT, old, **enrolments.earned(better), last_upd_dt_stmp=stamp)
    database.tell(ENROLMENT, "old grades changed", changed)


def _back_date_drops(database: SourceFile) -> None:
    """A student who never came is dropped as of the day on which they enrolled, long after the census."""
    world = database.world
    count = world.count("appeals", database.size(ENROLMENT) / 50_000, turn=2)
    failed = database.sample(ENROLMENT, "appeals", count, "crse_grade_off = 'F'")
    changed = database.update(
        ENROLMENT,
        failed,
        **enrolments.earned(pl.lit(" ")),
        stdnt_enrl_status=pl.lit("D"),
        enrl_status_reason=pl.lit("DROP"),
        enrl_drop_dt=pl.col("enrl_add_dt"),
        last_upd_dt_stmp=pl.lit(world.day),
    )
    database.tell(ENROLMENT, "drops back-dated across the census", changed)


def _purge_drops(database: SourceFile) -> None:
    purged = database.value(
        """delete from ps_stdnt_enrl where stdnt_enrl_status = 'D' and strm = (
            select min(strm) from ps_stdnt_enrl join ps_term_tbl using (institution, acad_career, strm)
            where stdnt_enrl_status = 'D' and term_end_dt < ?
        )""",
        database.world.day - 365 * DAY,
    )
    database.tell(ENROLMENT, "drops of an old term purged", purged)
