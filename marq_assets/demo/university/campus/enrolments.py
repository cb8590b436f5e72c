"""Each choice of a class has its fate and dates from the start. Its row is what has come of it by a given day."""

from datetime import date

import polars as pl

from marq_assets.demo.university.campus import offerings
from marq_assets.demo.university.campus.offerings import FIRST_CLASS_NBR, GRADUATE, LABORATORY, Term
from marq_assets.demo.university.campus.tables import CAREER_TERM, CLASS, ENROLMENT
from marq_assets.demo.university.database import SourceFile
from marq_assets.demo.university.dice import Dice, days, either

GRADE_POINTS = {"A": 4.0, "A-": 3.7, "B+": 3.3, "B": 3.0, "B-": 2.7, "C+": 2.3, "C": 2.0, "D": 1.0, "F": 0.0}
GRADING_DAYS = 12

_GRADES = dict(zip(GRADE_POINTS, (24, 16, 15, 16, 9, 6, 7, 4, 3), strict=True))
_FATES = {"stays": 80, "drops early": 7, "comes back": 2, "drops late": 4, "withdraws": 3, "promoted": 3, "waits": 1}
_CLASSES_TAKEN = 4


def write(database: SourceFile, term: Term) -> None:
    """Applies what has newly happened in the term."""
    world = database.world
    dice = world.dice(f"enrolments {term.strm}", "emplid", "lecture")
    rows = _choices(database, term, dice).pipe(_with_dates, term, dice).pipe(_as_on, world.day, dice)
    news = rows.filter(pl.col("last_upd_dt_stmp") >= world.news_from)
    kept = news.filter(~pl.col("erased"))
    if world.day > world.founded:
        database.tell(ENROLMENT, "early drops deleted", database.delete(ENROLMENT, news.filter("erased")))
        values = {column: pl.col(column) for column in ENROLMENT.columns if column not in ENROLMENT.key}
        database.tell(ENROLMENT, "enrolments graded or changed", database.update(ENROLMENT, kept, **values))
        kept = kept.filter(enrl_add_dt=world.day)
    database.tell(ENROLMENT, "new enrolments", database.insert(ENROLMENT, kept))


def earned(grade: pl.Expr) -> dict[str, pl.Expr]:
    points = grade.replace_strict(GRADE_POINTS, default=0.0, return_dtype=pl.Float64)
    units = pl.col("unt_taken")
    return {"crse_grade_off": grade, "grade_points": (points * units).round(3), "unt_earned": units * (points > 0)}


def _choices(database: SourceFile, term: Term, dice: Dice) -> pl.DataFrame:
    this_term = pl.DataFrame({"strm": [term.strm]})
    classes = database.matching(CLASS, this_term).select("class_nbr", "class_stat", "ssr_component", "session_code")
    picks = dice.on("emplid", "choice")
    course = picks.between("course", 0, offerings.lectures(term, database.world) - 1)
    # Graduates mostly take their own courses, and undergraduates theirs.
    own_career = (pl.col("acad_career") == GRADUATE) & picks.chance("own career", 0.8)
    course = pl.when(own_career).then(course // 5 * 5 + 4).when(course % 5 == 4).then(course - 1).otherwise(course)
    load = pl.when(academic_load="F").then(_CLASSES_TAKEN + dice.on("emplid").between("extra", 0, 1)).otherwise(2)
    return (
        database.matching(CAREER_TERM, this_term)
        .filter(dice.on("emplid").chance("takes classes", 0.97))
        .join(pl.DataFrame({"choice": range(_CLASSES_TAKEN + 1)}), how="cross", maintain_order="left_right")
        .filter(pl.col("choice") < load)
        .with_columns(lecture=course * 2 + FIRST_CLASS_NBR)
        .join(pl.DataFrame({"section": [0, LABORATORY]}), how="cross", maintain_order="left_right")
        .with_columns(class_nbr=(pl.col("lecture") + pl.col("section")).cast(pl.Int32))
        .join(classes, on="class_nbr", maintain_order="left")
        .unique(ENROLMENT.key, keep="first", maintain_order=True)
    )


def _with_dates(choices: pl.DataFrame, term: Term, dice: Dice) -> pl.DataFrame:
    fate, added = pl.col("fate"), pl.col("added")
    cancelled = (pl.col("class_stat") == "X") & (added < term.cancels)
    late, in_time = (fate == "stays") & dice.chance("adds late", 0.02), dice.between("added", -68, 7)
    turns = (
        pl.when(fate == "cancelled")
        .then(term.cancels)
        .when(fate == "drops late")
        .then(term.begins + days(dice.between("turns", 15, 28)))
        .when(fate == "withdraws")
        .then(term.begins + days(dice.between("turns", 30, 55)))
        .when(fate == "waits")
        .then(term.begins + days(dice.between("turns", 8, 30)))
        .when(fate != "stays")
        .then(added + days(dice.between("turns", 1, 7)))
    )
    return (
        choices.with_columns(fate=dice.weighted("fate", _FATES))
        .with_columns(added=term.begins + days(pl.when(late).then(dice.between("added", 12, 28)).otherwise(in_time)))
        .filter((pl.col("class_stat") != "X") | cancelled)
        # Rows that were deleted early are not there to be dropped when their class is cancelled.
        .with_columns(fate=pl.when(cancelled, fate != "drops early").then(pl.lit("cancelled")).otherwise(fate))
        .with_columns(turns=turns)
        .with_columns(
            returns=pl.when(fate == "comes back").then(pl.col("turns") + days(3)),
            graded=pl.when(fate.is_in(["stays", "comes back", "promoted"])).then(
                term.ends + days(dice.on("lecture").between("graded", 1, GRADING_DAYS))
            ),
        )
    )


def _as_on(choices: pl.DataFrame, day: date, dice: Dice) -> pl.DataFrame:
    dates = pl.col("turns", "returns", "graded")
    fate, turned = pl.col("fate"), pl.col("turns").is_not_null()
    outcome = pl.when(turned).then(fate)
    waiting = ~turned & fate.is_in(["promoted", "waits"])
    dropped = turned & fate.is_in(["drops late", "waits", "cancelled"])
    reasons = {"drops late": "DROP", "waits": "DRWL", "cancelled": "CANC", "withdraws": "WDRW", "promoted": "EWAT"}
    lecture = pl.col("ssr_component") == "LEC"
    grade = (
        pl.when(outcome == "withdraws")
        .then(pl.lit("W"))
        .when(lecture & pl.col("graded").is_not_null())
        .then(dice.weighted("grade", _GRADES))
    )
    return (
        choices.filter(pl.col("added") <= day)
        .with_columns(pl.when(dates <= day).then(dates), unt_taken=lecture * (3.0 + (pl.col("lecture") % 3 == 0)))
        .with_columns(
            **earned(grade),
            erased=turned & fate.is_in(["drops early", "comes back"]) & pl.col("returns").is_null(),
            stdnt_enrl_status=pl.when(waiting).then(pl.lit("W")).otherwise(either(dropped, "D", "E")),
            enrl_status_reason=pl.when(waiting)
            .then(pl.lit("FULL"))
            .otherwise(outcome.replace_strict(reasons, default="ENRL")),
            enrl_add_dt=pl.coalesce("returns", "added"),
            enrl_drop_dt=pl.when(dropped | (outcome == "withdraws")).then("turns"),
            audit_grade_basis=either(dice.chance("audits", 0.015), "Y", "N"),
            status_dt=pl.max_horizontal("added", "turns", "returns"),
            last_upd_dt_stmp=pl.max_horizontal("added", "turns", "returns", "graded"),
            grading_basis_enrl=either(lecture, "GRD", "NON"),
            acad_prog=pl.when(dice.chance("names programme", 0.9)).then("acad_prog_primary"),
        )
    )
