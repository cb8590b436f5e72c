"""The person tables and translate values, of which HCM and Campus Solutions each have their own."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from marq_assets.demo.university import demographics
from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.database import Rows
from marq_assets.demo.university.dice import Dice, days, either, padded

PERSON = SourceTable(
    "ps_person",
    "emplid C11",
    "birthdate D birthplace C30 birthcountry C3 birthstate C6 dt_of_death D last_child_upddtm TS",
)
NAMES = SourceTable(
    "ps_names",
    "emplid C11 name_type C3 effdt D",
    "eff_status C1 name C50 name_display C50 first_name C30 middle_name C30 last_name C30 lastupddttm TS",
)
EMAIL = SourceTable("ps_email_addresses", "emplid C11 e_addr_type C4", "email_addr C70 pref_email_flag C1")
PERSONAL = SourceTable(
    "ps_pers_data_effdt", "emplid C11 effdt D", "sex C1 mar_status C1 highest_educ_lvl C2 ft_student C1 lastupddttm TS"
)
ADDRESS = SourceTable(
    "ps_addresses",
    "emplid C11 address_type C4 effdt D",
    """eff_status C1 country C3 address1 C55 address2 C55 address3 C55 address4 C55 city C30 county C30 state C6
    postal C12 lastupddttm TS""",
)
XLAT = SourceTable(
    "psxlatitem",
    "fieldname C18 fieldvalue C4 effdt D",
    "eff_status C1 xlatlongname C30 xlatshortname C10 lastupddttm TS",
)
TABLES = (PERSON, NAMES, EMAIL, PERSONAL, ADDRESS, XLAT, *demographics.TABLES)

ALWAYS = date(1900, 1, 1)
TOWNS = ("Lakeport", "Elm Grove", "Saint Clair", "Northfield", "Fond du Bois", "Riverton", "Cedar Falls")
_STREETS = ("Maple Street", "Lake Drive", "St. Mary's Road", "Prospect Avenue", "Mill Lane", "Orchard Way")
WOMEN = """Ada Amara Beatriz Chloé Deborah Elena Fatima Grace Hana Inés Joan Keiko Laura Maeve Mei Nadia Olivia Priya
    Renée Ruth Sofia Tamar Uma Wanjiru Yasmin Zoë""".split()  # noqa: SIM905
MEN = """Aaron André Björn Carlos Daniel Emeka Farid George Hiro Ivan José Kwame Liam Marcus Minh Noah Omar Pavel Rahul
    Samuel Seán Thomas Victor Wei Yusuf Zane""".split()  # noqa: SIM905
SURNAMES = """Abara Anderson Baker Bianchi Brown Chen Clark Cohen D'Angelo Davis Dubois Dvořák Evans Fischer García
    Haddad Hansen Ito Jackson Johnson Kim Kowalski Larsen Lee López Martin Mensah Miller Moore Müller Murphy N'Diaye
    Nguyễn Novak Núñez O'Brien O'Connor Okafor Olson Patel Petrov Reyes Rossi Sato Schmidt Silva Singh Smith Smith-Reyes
    Sørensen Taylor Thompson Vang Walker Wang White Williams Wilson Yılmaz Young Zhang""".split()  # noqa: SIM905, RUF001


def person_rows(newcomers: pl.DataFrame, dice: Dice, day: date, ages: tuple[int, int] = (22, 44)) -> Rows:
    """Describes each `emplid`, who came at one of `ages` and is known `since`. The same dice make the same person."""
    woman = dice.chance("sex", 0.53)
    people = newcomers.select("emplid", "since").with_columns(
        age=dice.between("age", *ages),
        sex=either(woman, "F", "M"),
        first_name=pl.when(woman).then(dice.pick("first", WOMEN)).otherwise(dice.pick("first", MEN)),
        middle_name=pl.when(dice.chance("has middle", 0.4)).then(dice.pick("middle", list("ABCEJLMRT"))),
        last_name=dice.pick("last", SURNAMES),
        eff_status=pl.lit("A"),
        effdt="since",
        lastupddttm=entered(pl.col("since"), dice, day),
    )
    born = people.with_columns(
        birthdate=pl.col("since") - days(pl.col("age") * 365 + dice.between("birthday", 0, 364)),
        birthplace=pl.when(dice.chance("has birthplace", 0.3)).then(dice.pick("birthplace", TOWNS)),
        birthcountry=dice.weighted("country", {"USA": 70, " ": 18, "IND": 4, "CHN": 4, "MEX": 2, "DEU": 2}),
        last_child_upddtm="lastupddttm",
    )
    young = pl.col("age") < 22
    education = dice.weighted("education", {"A": 8, "C": 17, "G": 30, "I": 22, "K": 23})
    personal = people.filter(dice.chance("has personal data", 0.98)).with_columns(
        sex=pl.when(dice.chance("sex withheld", 0.02)).then(dice.pick("withheld as", ["U", "X"])).otherwise("sex"),
        mar_status=pl.when(young).then(pl.lit("S")).otherwise(dice.weighted("marital", {"S": 4, "M": 5, "U": 1})),
        highest_educ_lvl=pl.when(young).then(pl.lit("C")).otherwise(education),
        ft_student=either(young, "Y", "N"),
    )
    return {
        PERSON: born,
        NAMES: _names(people, dice, day),
        EMAIL: _emails(people, dice),
        PERSONAL: personal,
        ADDRESS: _addresses(people, dice, day),
        **demographics.rows(people, dice),
    }


def entered(effdt: pl.Expr, dice: Dice, day: date) -> pl.Expr:
    return dice.office_hours(effdt.clip(upper_bound=day))


def spelled(names: pl.DataFrame) -> pl.DataFrame:
    given = pl.concat_str("first_name", pl.col("middle_name").replace(" ", None), separator=" ", ignore_nulls=True)
    return names.with_columns(
        name=pl.col("last_name") + "," + given, name_display=pl.col("first_name") + " " + pl.col("last_name")
    )


def _names(people: pl.DataFrame, dice: Dice, day: date) -> pl.DataFrame:
    late = pl.when(dice.chance("named late", 0.03)).then(pl.col("since") + days(9)).clip(upper_bound=day)
    first = people.with_columns(name_type=pl.lit("PRI"), effdt=pl.coalesce(late, "since"))
    preferred = first.filter(dice.chance("prefers", 0.12)).with_columns(
        name_type=pl.lit("PRF"), first_name=pl.col("first_name").str.head(3)
    )
    changed = (
        first.filter(dice.chance("renamed", 0.08))
        .with_columns(
            effdt=pl.col("effdt") + days(dice.between("renamed on", 100, 3000)),
            last_name=dice.pick("new last", SURNAMES),
        )
        .filter(pl.col("effdt") <= day)
    )
    return spelled(pl.concat([first, preferred, changed])).with_columns(lastupddttm=entered(pl.col("effdt"), dice, day))


def _emails(people: pl.DataFrame, dice: Dice) -> pl.DataFrame:
    letters = (pl.col("first_name") + "." + pl.col("last_name")).str.normalize("NFKD").str.to_lowercase()
    mailbox = letters.str.replace_all("[^a-z.]", "") + padded(pl.col("emplid").cast(pl.Int64), 2)
    reachable = people.filter(dice.chance("has e-mail", 0.95))
    work = reachable.with_columns(
        e_addr_type=pl.when(pl.col("age") < 20).then(pl.lit("CAMP")).otherwise(pl.lit("BUSN")),
        email_addr=mailbox + "@example.edu",
        pref_email_flag=dice.weighted("work preferred", {"Y": 97, "N": 3}),
    )
    home = reachable.filter(dice.chance("has home e-mail", 0.35)).with_columns(
        e_addr_type=pl.lit("HOME"),
        email_addr=mailbox + "@example.org",
        pref_email_flag=dice.weighted("home preferred", {"Y": 4, "N": 96}),
    )
    return pl.concat([work, home])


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
        city=dice.pick("town", TOWNS),
        county=pl.lit("Lake"),
        state=pl.lit("WI"),
        postal=padded(dice.between("postal", 53000, 53099), 5),
        lastupddttm=entered(pl.col("effdt"), dice, day),
    )


def setup_rows(rows: pl.DataFrame, effdt: date = ALWAYS) -> pl.DataFrame:
    """Completes setup rows that have a `descr`. Those without a date or a status have always been active."""
    dated = pl.concat([pl.DataFrame(schema={"effdt": pl.Date, "eff_status": pl.String}), rows], how="diagonal")
    return dated.with_columns(
        pl.col("effdt").fill_null(effdt),
        pl.col("eff_status").fill_null("A"),
        descrshort=pl.col("descr").str.head(10).str.strip_chars(),
        lastupddttm=pl.when(pl.col("effdt").is_not_null()).then(
            pl.col("effdt").cast(pl.Datetime("us")) - pl.duration(days=21, hours=-10)
        ),
    )


def codes(text: str) -> dict[str, str]:
    """Reads "A Active, I Inactive"."""
    return dict(entry.strip().split(" ", 1) for entry in text.split(","))


def translate_rows(fields: Mapping[str, str]) -> pl.DataFrame:
    values = [(field, *value) for field, text in fields.items() for value in codes(text).items()]
    rows = setup_rows(pl.DataFrame(values, ["fieldname", "fieldvalue", "descr"], orient="row"))
    return rows.rename({"descr": "xlatlongname", "descrshort": "xlatshortname"})
