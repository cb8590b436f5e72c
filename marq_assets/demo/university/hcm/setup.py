"""The setup tables of one legal entity."""

from datetime import date

import polars as pl

from marq_assets.demo.university import demographics, people, trees
from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import padded
from marq_assets.demo.university.hcm import actions, tables
from marq_assets.demo.university.hcm.entities import LOCATIONS, MANAGER_POSITIONS, MANAGERS, SHARED, Entity
from marq_assets.demo.university.people import codes, setup_rows, translate_rows
from marq_assets.demo.university.world import DAY, World

# It has no staff, and is closed and reopened.
SEASONAL_DEPARTMENT = "09000"

_TRANSLATE = {
    "EFF_STATUS": "A Active, I Inactive",
    "HR_STATUS": "A Active, I Inactive",
    "EMPL_STATUS": """A Active, L Leave of Absence, P Leave With Pay, S Suspended, W Short Work Break, T Terminated,
        U Terminated With Pay, R Retired, Q Retired With Pay, D Deceased""",
    "PER_ORG": "EMP Employee, CWR Contingent Worker, POI Person of Interest",
    "JOB_INDICATOR": "P Primary Job, S Secondary Job, N Not Applicable",
    "EMPL_TYPE": "S Salaried, H Hourly, E Exception Hourly, N Not Applicable",
    "REG_TEMP": "R Regular, T Temporary",
    "FULL_PART_TIME": "F Full-Time, P Part-Time",
    "FLSA_STATUS": "N Nonexempt, X Exempt",
    "SEX": "F Female, M Male, U Unknown, X Unspecified",
    "MAR_STATUS": "S Single, M Married, D Divorced, U Unknown",
    "HIGHEST_EDUC_LVL": "A Not Indicated, C High School, G Bachelor's Degree, I Master's Degree, K Doctorate",
    "POSN_STATUS": "A Approved, P Proposed, R Frozen",
    "PAYCHECK_STATUS": "C Calculated, F Confirmed, R Reversed, A Adjusted",
    "PAYCHECK_OPTION": "A Advice, C Check, M Manual Check, R Reversal",
    "ADDLPAY_REASON": "BON Bonus, RET Retroactive Pay",
}
_OCCUPATIONS = codes(
    """MGT 11-9033, ADM 43-6014, TEC 15-1211, FAC 37-2011, PRF 25-1199, LEC 25-1199, RES 19-1029, NUR 29-1141,
    MED 29-1229"""
)
_ADDRESS = {"city": pl.lit("Lakeport"), "state": pl.lit("WI"), "country": pl.lit("USA")}


def setup(entity: Entity, world: World) -> Rows:
    described = setup_rows(pl.DataFrame({"action": list(actions.ACTIONS), "descr": list(actions.ACTIONS.values())}))
    company = pl.DataFrame({"company": entity.company, "descr": entity.name}).with_columns(**_ADDRESS)
    return {
        tables.COMPANY: setup_rows(company),
        tables.DEPARTMENT: _departments(entity, world),
        tables.JOBCODE: _jobcodes(entity, world),
        tables.LOCATION: _locations(),
        tables.ACTION: described.rename({"descr": "action_descr", "descrshort": "action_descrshort"}),
        tables.REASON: _reasons(),
        tables.SET_CONTROL: _set_controls(),
        people.XLAT: translate_rows(_TRANSLATE),
        **demographics.setup(),
        **trees.tree_rows(trees.security_trees(entity, world)),
    }


def _departments(entity: Entity, world: World) -> pl.DataFrame:
    year = world.history_start.year
    number = pl.col("department")
    first = entity.departments.rename({"setid_dept": "setid", "department_name": "descr"}).with_columns(
        manager_posn=pl.when(number < entity.teams).then(padded(number + MANAGER_POSITIONS, 8)),
        # One was set up years after its staff were first recorded in it.
        effdt=pl.when(number == 4).then(date(year + 1, 7, 1)),
    )

    def renamed(department: int, effdt: date, name: str) -> pl.DataFrame:
        return first.filter(number == department).with_columns(effdt=effdt, descr=pl.format(name, "descr"))

    seasonal = first.head(1).with_columns(
        deptid=pl.lit(SEASONAL_DEPARTMENT), descr=pl.lit("Summer Institute"), manager_posn=pl.lit(" ")
    )
    colleges = {college: trees.COLLEGES[college] for college in trees.colleges(entity, world)[people.ALWAYS]}
    versions = [
        first,
        pl.DataFrame({"setid": SHARED, "deptid": list(colleges), "descr": list(colleges.values())}),
        renamed(2, date(year + 4, 7, 1), "{} Services" if entity.source == "HOSP" else "{} and Ecology"),
        renamed(1, world.day + 10 * DAY, "{} Center"),
        seasonal,
        seasonal.with_columns(effdt=date(year + 5, 9, 1), eff_status=pl.lit("I")),
        seasonal.with_columns(effdt=date(year + 7, 5, 1)),
    ]
    return setup_rows(pl.concat(versions, how="diagonal"))


def _jobcodes(entity: Entity, world: World) -> pl.DataFrame:
    first = entity.jobcodes.with_columns(
        setid=pl.lit(SHARED),
        descr="title",
        job_family="family",
        job_function="family",
        manager_level=pl.when(family=MANAGERS).then(6 - pl.col("level")).otherwise(9).cast(pl.String),
        std_hours=40,
        us_soc_cd=pl.col("family").replace_strict(_OCCUPATIONS, default=None),
    )
    retitled = first.filter(jobcode="TEC001").with_columns(
        descr=pl.lit("Data Analyst"), us_soc_cd=pl.lit("15-2051"), effdt=date(world.history_start.year + 6, 1, 1)
    )
    return setup_rows(pl.concat([first, retitled], how="diagonal"), date(1901, 1, 1))


def _locations() -> pl.DataFrame:
    rows = pl.DataFrame({"location": list(LOCATIONS), "descr": list(LOCATIONS.values())}).with_columns(
        setid=pl.when(location="TOWER").then(pl.lit("CITY")).otherwise(pl.lit("MAIN")),
        building="location",
        address1=pl.format("{}00 College Avenue", pl.int_range(1, pl.len() + 1)),
        postal=pl.lit("53000"),
        **_ADDRESS,
    )
    return setup_rows(rows, date(1901, 1, 1))


def _reasons() -> pl.DataFrame:
    kinds = dict.fromkeys(actions.VOLUNTARY, "V") | dict.fromkeys(actions.INVOLUNTARY, "I")
    rows = [
        (action, reason, name, kinds.get(f"{action}/{reason}"))
        for action, reasons in actions.REASONS.items()
        for reason, name in codes(reasons).items()
    ]
    return setup_rows(pl.DataFrame(rows, ["action", "action_reason", "descr", "hr_action_type"], orient="row"))


def _set_controls() -> pl.DataFrame:
    rows = [
        (unit, record, setid)
        for unit, departments in (("MAIN", SHARED), ("CITY", "CITY"))
        for record, setid in (("DEPT_TBL", departments), ("JOBCODE_TBL", SHARED), ("LOCATION_TBL", unit))
    ]
    return pl.DataFrame(rows, ["setcntrlvalue", "recname", "setid"], orient="row")
