"""What the university offers: programmes, terms and classes."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from marq_assets.demo.university import demographics, people
from marq_assets.demo.university.campus import tables
from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import days, either, nth, padded
from marq_assets.demo.university.world import DAY, EDITION, World

INSTITUTION = "LAKEU"
UNDERGRADUATE, GRADUATE = "UGRD", "GRAD"
FIRST_CLASS_NBR = 10_001
# A lecture's laboratory, if it has one, has the next class number.
LABORATORY = 1
CENSUS_DAY = 18

SUBJECTS = pl.DataFrame(
    [
        ("BIOL", "Biology", "SCI", "26.0101", 16),
        ("BUSN", "Business", "BUS", "52.0201", 20),
        ("ENGL", "English", "ARTS", "23.0101", 7),
        ("COMP", "Computer Science", "ENGR", "11.0701", 17),
        ("PSYC", "Psychology", "SCI", "42.0101", 13),
        ("CHEM", "Chemistry", "SCI", "40.0501", 5),
        ("HIST", "History", "ARTS", "54.0101", 5),
        ("ENGR", "Engineering", "ENGR", "14.0101", 12),
        ("MATH", "Mathematics", "SCI", "27.0101", 5),
    ],
    ["subject", "subject_name", "acad_group", "cip_code", "share"],
    orient="row",
)
_FIRST_YEAR_EVER = 1868
_PLANS = pl.DataFrame(
    [("-MAJ", "MAJ", "Major"), ("-MIN", "MIN", "Minor"), ("-MS", "MAJ", "MS"), ("-CRT", "CRT", "Certificate")],
    ["suffix", "acad_plan_type", "award"],
    orient="row",
)
_SEASONS = (("Spring", (1, 16), (5, 12)), ("Summer", (6, 2), (8, 5)), ("Fall", (8, 26), (12, 18)))
_TRANSLATE = {
    "ACAD_CAREER": "UGRD Undergraduate, GRAD Graduate",
    "ACADEMIC_LOAD": "F Full-Time, P Part-Time",
    "CLASS_STAT": "A Active, S Stop Further Enrollment, T Tentative Section, X Cancelled Section",
    "PROG_STATUS": "AC Active in Program, CM Completed Program, CN Cancelled, DC Discontinued, LA Leave of Absence",
    "SSR_COMPONENT": "LEC Lecture, LAB Laboratory",
    "STDNT_ENRL_STATUS": "E Enrolled, D Dropped, W Waiting",
}


@dataclass(frozen=True)
class Term:
    strm: str
    season: str
    begins: date
    ends: date

    @property
    def opens(self) -> date:
        """When its classes are published and students may enrol."""
        return self.begins - 70 * DAY

    @property
    def cancels(self) -> date:
        return self.begins - 7 * DAY


def term_code(year: int, season: int) -> str:
    """Terms are counted from the first that the university ever taught, so a code says nothing of its year."""
    return f"{(year - _FIRST_YEAR_EVER) * len(_SEASONS) + season:04}"


def term_codes(year: pl.Expr, season: pl.Expr | int) -> pl.Expr:
    return padded((year - _FIRST_YEAR_EVER) * len(_SEASONS) + season, 4)


def first_taught(world: World) -> int:
    """Early enough for eight falls, and so for a six-year graduation rate, on any founding day."""
    return world.founded.year - (8 if world.edition == EDITION else 5)


def intake(world: World) -> int:
    return max(12, world.employees // 6)


def lectures(term: Term, world: World) -> int:
    return max(9, intake(world) // (25 if term.season == "Summer" else 2))


def terms(world: World) -> list[Term]:
    return [
        Term(term_code(year, number), season, date(year, *begins), date(year, *ends))
        for year in range(first_taught(world), world.day.year + 2)
        for number, (season, begins, ends) in enumerate(_SEASONS)
        if year > first_taught(world) or season == "Fall"
    ]


def term_rows(world: World) -> pl.DataFrame:
    begins = pl.col("begins")
    careers = pl.DataFrame({"acad_career": [UNDERGRADUATE, GRADUATE], "later": [0, 7]})
    return (
        pl.DataFrame(terms(world))
        .join(careers, how="cross", maintain_order="left_right")
        .with_columns(
            institution=pl.lit(INSTITUTION),
            descr=pl.format("{} {}", "season", begins.dt.year()),
            descrshort=pl.format("{} {}", pl.col("season").str.head(3), begins.dt.year()),
            term_begin_dt=begins + days(pl.col("later")),
            term_end_dt="ends",
            acad_year=(begins.dt.year() + (pl.col("season") == "Fall")).cast(pl.String),
            term_category=either(pl.col("season") == "Summer", "S", "R"),
            session_code=pl.lit("1"),
        )
    )


def session_rows(terms: pl.DataFrame) -> pl.DataFrame:
    """Each term's own session, and one for its second half."""
    begins = pl.col("term_begin_dt")
    own = terms.with_columns(sess_begin_dt=begins, sess_end_dt="term_end_dt", census_dt=begins + days(CENSUS_DAY))
    later = own.with_columns(session_code=pl.lit("2H"), sess_begin_dt=begins + days(42), census_dt=begins + days(49))
    return pl.concat([own, later])


def setup(world: World) -> Rows:
    degrees = pl.DataFrame({"acad_career": [UNDERGRADUATE, GRADUATE], "degree": ["Bachelor", "Master"]})
    programs = SUBJECTS.join(degrees, how="cross", maintain_order="left_right").with_columns(
        institution=pl.lit(INSTITUTION),
        acad_prog=pl.col("acad_career").str.head(1) + pl.col("subject"),
        descr=pl.format("{} of {}", "degree", "subject_name"),
        acad_org="subject",
        campus=pl.lit("MAIN"),
    )
    renamed = programs.filter(acad_prog="UCOMP").with_columns(
        descr=pl.lit("Bachelor of Computing"), effdt=date(first_taught(world) + 3, 7, 1)
    )
    plans = SUBJECTS.join(_PLANS, how="cross", maintain_order="left_right").with_columns(
        institution=pl.lit(INSTITUTION),
        acad_plan=pl.col("subject") + pl.col("suffix"),
        descr=pl.format("{} {}", "subject_name", "award"),
    )
    recoded = plans.filter(acad_plan="COMP-MAJ").with_columns(
        cip_code=pl.lit("11.0101"), effdt=date(first_taught(world) + 3, 7, 1)
    )
    return {
        **demographics.setup(),
        tables.PLAN_SETUP: people.setup_rows(pl.concat([plans, recoded], how="diagonal")),
        tables.PROGRAM_SETUP: people.setup_rows(pl.concat([programs, renamed], how="diagonal")),
        people.XLAT: people.translate_rows(_TRANSLATE),
    }


def class_rows(term: Term, world: World) -> pl.DataFrame:
    """Class numbers start again in every term. Each fifth course is for graduates."""
    dice = world.dice(f"classes {term.strm}", "course")
    course, subject = pl.col("course"), pl.col("course") % SUBJECTS.height
    graduate = course % 5 == 4
    level = pl.when(graduate).then(6).otherwise(course % 5 + 1)
    stage = nth(["Intro to", "Methods in", "Topics in", "Advanced", "Seminar in"], course % 5)
    taught = pl.DataFrame({"course": range(lectures(term, world))}).with_columns(
        *(nth(SUBJECTS[column].to_list(), subject).alias(column) for column in SUBJECTS.columns),
        crse_id=padded(course + 1, 6),
        crse_offer_nbr=1,
        strm=pl.lit(term.strm),
        session_code=pl.lit("1"),
        class_section=pl.lit("001"),
        class_nbr=course * 2 + FIRST_CLASS_NBR,
        institution=pl.lit(INSTITUTION),
        acad_career=either(graduate, GRADUATE, UNDERGRADUATE),
        catalog_nbr=(level * 100 + course // 45 + 1).cast(pl.String).str.pad_start(4),
        ssr_component=pl.lit("LEC"),
        class_type=pl.lit("E"),
        campus=pl.lit("MAIN"),
        instruction_mode=dice.weighted("mode", {"P": 80, "OL": 12, "HY": 8}),
        enrl_cap=dice.pick("seats", [40, 45, 60]),
        start_dt=term.begins,
        end_dt=term.ends,
        class_stat=either(dice.chance("cancelled", 0.03) & (term.cancels <= world.day), "X", "A"),
    )
    laboratories = taught.filter(pl.col("subject").is_in(["BIOL", "CHEM"]), ~graduate).with_columns(
        pl.col("class_nbr") + LABORATORY,
        class_section=pl.lit("L01"),
        ssr_component=pl.lit("LAB"),
        class_type=pl.lit("N"),
    )
    return pl.concat([taught, laboratories]).with_columns(
        descr=stage + " " + pl.col("subject_name"), acad_org="subject"
    )
