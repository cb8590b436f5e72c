"""Race, ethnicity and citizenship, which HCM and Campus Solutions each record for their own people."""

from datetime import date

import polars as pl

from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.database import Rows, SourceFile
from marq_assets.demo.university.dice import Dice

ETHNICITY = SourceTable(
    "ps_divers_ethnic", "emplid C11 reg_region C5 ethnic_grp_cd C8", "setid C5 primary_indicator C1"
)
ETHNIC_CODE = SourceTable(
    "ps_ethnic_grp_tbl",
    "setid C5 ethnic_grp_cd C8 effdt D",
    "eff_status C1 descr50 C50 descrshort C10 ethnic_group C1 ethnic_category C1",
)
CITIZENSHIP = SourceTable("ps_citizenship", "emplid C11 dependent_id C2 country C3", "citizenship_status C1")
TABLES = (ETHNICITY, ETHNIC_CODE, CITIZENSHIP)

_CODES = pl.DataFrame(
    [
        ("WHITE", "White", "1", 58),
        ("BLACK", "Black or African American", "2", 10),
        ("HISPA", "Hispanic or Latino", "3", 13),
        ("CHINESE", "Chinese", "4", 5),
        ("KOREAN", "Korean", "4", 4),
        ("AMIND", "American Indian or Alaska Native", "5", 1),
        ("NSPEC", "Not specified", "6", 2),
        ("HAWAIIAN", "Native Hawaiian", "4", 1),
    ],
    ["ethnic_grp_cd", "descr50", "ethnic_group", "share"],
    orient="row",
)
_SHARES = dict(_CODES.select("ethnic_grp_cd", "share").rows())
_NATIVE, _NATURALISED, _PERMANENT, _ON_A_VISA = "1", "2", "3", "4"
_USA = pl.lit("USA")


def setup() -> Rows:
    first = _CODES.with_columns(setid=_USA, effdt=date(1900, 1, 1), eff_status=pl.lit("A"))
    regrouped = first.filter(ethnic_grp_cd="HAWAIIAN").with_columns(effdt=date(2010, 1, 1), ethnic_group=pl.lit("7"))
    return {ETHNIC_CODE: pl.concat([first, regrouped])}


def rows(people: pl.DataFrame, dice: Dice) -> Rows:
    answered = people.filter(dice.chance("answers", 0.96)).select("emplid", reg_region=_USA, setid=_USA)
    first = answered.with_columns(ethnic_grp_cd=dice.weighted("race", _SHARES), primary_indicator=pl.lit("Y"))
    second = answered.filter(dice.chance("answers twice", 0.12)).with_columns(
        ethnic_grp_cd=dice.weighted("second race", _SHARES), primary_indicator=pl.lit("N")
    )
    own = people.filter(dice.chance("has citizenship", 0.97)).select(
        "emplid",
        dependent_id=pl.lit(" "),
        country=_USA,
        citizenship_status=dice.weighted("status", {_NATIVE: 84, _NATURALISED: 5, _PERMANENT: 4, _ON_A_VISA: 7}),
    )
    abroad = own.filter(pl.col("citizenship_status").is_in([_PERMANENT, _ON_A_VISA])).with_columns(
        country=dice.pick("home country", ["IND", "CHN", "MEX", "DEU"]), citizenship_status=pl.lit(_NATIVE)
    )
    dependants = own.filter(dice.chance("has a dependant", 0.02)).with_columns(
        dependent_id=pl.lit("01"), citizenship_status=pl.lit(_ON_A_VISA)
    )
    return {
        ETHNICITY: pl.concat([first, second]).unique(ETHNICITY.key, keep="first", maintain_order=True),
        CITIZENSHIP: pl.concat([own, abroad, dependants]),
    }


def play(database: SourceFile) -> None:
    world = database.world
    count = world.count("settles", 0, turn=4)
    settled = database.sample(CITIZENSHIP, "settles", count, "citizenship_status = ?", _ON_A_VISA)
    changed = database.update(CITIZENSHIP, settled, citizenship_status=pl.lit(_PERMANENT))
    database.tell(CITIZENSHIP, "permanent residences granted", changed)
    asked = database.sample(ETHNICITY, "answers again", world.count("answers again", 0, turn=2))
    race = world.todays_dice(database.source, "emplid").weighted("race", _SHARES)
    added = database.insert(ETHNICITY, asked.with_columns(ethnic_grp_cd=race, primary_indicator=pl.lit("N")))
    database.tell(ETHNICITY, "races added to an answer", added)
