"""The records that go with people and job rows: personal data, assignments, instances and positions."""

from datetime import date

import polars as pl

from marq_assets.demo.university import people
from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import Dice, days, padded
from marq_assets.demo.university.hcm import tables
from marq_assets.demo.university.hcm.entities import MANAGER_POSITIONS, POOLED_POSITIONS

_STREETS = ("Maple Street", "Lake Drive", "St. Mary's Road", "Prospect Avenue", "Mill Lane", "Orchard Way")


def personal_rows(newcomers: pl.DataFrame, dice: Dice, day: date) -> Rows:
    known = people.introduced(newcomers.select("emplid", "since"), dice).with_columns(
        age=dice.between("age", 22, 44), effdt="since", lastupddttm=people.entered(pl.col("since"), dice, day)
    )
    personal = known.filter(dice.chance("has personal data", 0.98)).with_columns(
        sex=pl.when(dice.chance("sex withheld", 0.02)).then(dice.pick("withheld as", ["U", "X"])).otherwise("sex"),
        mar_status=dice.weighted("marital", {"S": 38, "M": 45, "D": 7, "U": 10}),
        highest_educ_lvl=dice.weighted("education", {"A": 8, "C": 17, "G": 30, "I": 22, "K": 23}),
        ft_student=pl.lit("N"),
    )
    return {
        **people.person_rows(known, dice, day),
        tables.PERSONAL: personal,
        tables.ADDRESS: _addresses(known, dice, day),
    }


def _addresses(known: pl.DataFrame, dice: Dice, day: date) -> pl.DataFrame:
    home = known.with_columns(address_type=pl.lit("HOME"))
    moved = home.filter(dice.chance("moved", 0.3)).with_columns(
        effdt=pl.col("since") + days(dice.between("moved on", 200, 4000))
    )
    mail = home.filter(dice.chance("has mail address", 0.1)).with_columns(address_type=pl.lit("MAIL"))
    dice = dice.on("emplid", "address_type", "effdt")
    return pl.concat([home, mail, moved.filter(pl.col("effdt") <= day)]).with_columns(
        country=pl.lit("USA"),
        address1=pl.format("{} {}", dice.between("house", 1, 2999), dice.pick("street", _STREETS)),
        address2=pl.when(dice.chance("flat", 0.2)).then(pl.format("Apt {}", dice.between("flat number", 1, 40))),
        city=dice.pick("town", people.TOWNS),
        county=pl.lit("Lake"),
        state=pl.lit("WI"),
        postal=padded(dice.between("postal", 53000, 53099), 5),
        lastupddttm=people.entered(pl.col("effdt"), dice, day),
    )


def assignment_rows(jobs: pl.DataFrame, dice: Dice) -> Rows:
    """For the assignments that begin in `jobs`, whose rows are in order and carry `org_instance_ern` and `title`."""
    assignments = jobs.unique(["emplid", "empl_rcd"], keep="first", maintain_order=True).with_columns(
        service_dt=pl.when(dice.chance("has service date", 0.97)).then("hire_dt"),
        cmpny_seniority_dt="hire_dt",
        business_title="title",
        last_child_upddtm="lastupddttm",
    )
    instances = assignments.filter(pl.col("empl_rcd") == pl.col("org_instance_ern")).with_columns(
        orig_hire_dt=pl.when(dice.chance("has original hire date", 0.98)).then("hire_dt"), org_inst_srv_dt="hire_dt"
    )
    return {tables.ASSIGNMENT: assignments, tables.INSTANCE: instances}


def position_rows(jobs: pl.DataFrame) -> pl.DataFrame:
    """Each position as its first holder found it, and again wherever a job row says that it was updated."""
    held = jobs.drop_nulls("position_nbr").sort("effdt", "emplid", "empl_rcd", "effseq")
    number = pl.col("position_nbr").cast(pl.Int64)
    first, own = pl.col("position_nbr").is_first_distinct(), number < POOLED_POSITIONS
    versions = held.filter(first | (own & (pl.col("action") == "POS")))
    return versions.unique(["position_nbr", "effdt"], keep="first", maintain_order=True).with_columns(
        effdt=pl.when(own).then("effdt").otherwise(date(1901, 1, 1)),
        eff_status=pl.lit("A"),
        descr=pl.when(action="POS").then(pl.col("title") + " II").otherwise("title"),
        descrshort=pl.col("title").str.head(10).str.strip_chars(),
        posn_status=pl.lit("A"),
        max_head_count=pl.when(own | (number >= MANAGER_POSITIONS)).then(1).otherwise(25),
    )
