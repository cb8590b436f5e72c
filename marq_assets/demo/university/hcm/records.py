"""The records that go with job rows: assignments, instances and positions."""

from datetime import date

import polars as pl

from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import Dice
from marq_assets.demo.university.hcm import tables
from marq_assets.demo.university.hcm.entities import MANAGER_POSITIONS, POOLED_POSITIONS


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
    number = pl.col("position_nbr").cast(pl.Int64, strict=False)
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
