import json

import polars as pl
import psycopg
import pytest

from marq_assets.engine.connections import open_source
from marq_assets.onboarding.proposals import is_likely_secret
from marq_assets.project.loader import load_project
from marq_assets.sources.base import Hashes, Rows
from marq_assets_tests.onboarding.samples import rows_of, sample


def staged_rows(site, name):
    project = load_project(site.root)
    table = project.table(name)
    with open_source(project, project.sources_of(table)[0]).read(table) as reader:
        return pl.concat(reader.rows(Rows(), Hashes.NONE)).select(table.selected).rows()


def test_a_file_with_key_stamp_and_year_and_without_secrets(site):
    site.at_source("""
        create table ps_person (emplid text, birthdate date, action_dt date, effdt date, national_id text unique,
            national_id_type text, account_num text, last_child_upddtm timestamp, lastupddttm timestamp);
        create unique index ps_person_key on ps_person (emplid, effdt)""")
    site.marq("add", "ps", "PS_PERSON")
    table = site.table("ps.ps_person")
    assert (table.key, table.header.changed_at, table.year) == (("emplid", "effdt"), ("lastupddttm",), "effdt")
    assert {"national_id", "national_id_type", "account_num"} & set(table.selected) == {"national_id_type"}
    assert "# Left out as likely secrets: national_id, account_num." in site.read(table.file)


def test_likely_secrets():
    secrets = ["SSN", "spouse_ssn", "Bank Account No", "iban", "operpswd", "passport_nbr", "tax_id", "ssn_nbr"]
    secrets += ["tin", "iban_id", "bnk_id_nbr", "crdcd_nbr", "cr_card_nbr", "vendor_tin"]
    plain = ["account", "national_id_type", "pin_num", "classname", "tax_location_cd", "emplid", "tin_type", "bulletin"]
    assert list(filter(is_likely_secret, [*secrets, *plain, "account_no", "bank_cd", "crdcd_type"])) == secrets


def test_a_numbered_year_comes_before_a_timestamp(site):
    site.at_source("""
        create table a (id int primary key, created_at timestamp, hours_per_year int, fiscal_year int);
        create table b (id int, dttm_stamp_sec timestamp, fiscal_year smallint, primary key (id, dttm_stamp_sec));
        create table c (id int primary key, birth_year int, hired date)""")
    site.marq("add", "PS", "*")
    assert [site.table(f"ps.{name}").year for name in "abc"] == ["fiscal_year", "fiscal_year", "hired"]


def test_a_sensitive_column_is_left_out_or_masked(site):
    site.at_source("create table t (badge text primary key, religion text, name text)")
    site.write("marq.toml", 'sensitive = ["badge", "relig*"]\n' + site.read("marq.toml"))
    assert "mask_key" in site.marq("add", "PS", "t", "--key", "badge", status=2)
    assert "mask_key" in site.marq("add", "PS", "t")
    assert (site.table("ps.t").selected, site.table("ps.t").header.keyless) == (("name",), True)
    site.write("marq.toml", 'mask_key = "${MASK_KEY}"\n' + site.read("marq.toml"))
    site.marq("add", "PS", "t", "--schema", "masked")
    table = site.table("masked.t")
    assert (table.selected, table.key, table.header.mask) == (("badge", "name"), ("badge",), {"badge": "hash"})


def test_patterns_and_files_that_exist(site):
    site.at_source("; ".join(f"create table {name} (id int primary key)" for name in ("ps_a", "ps_b", "other")))
    mine = site.write("sql/raw/ps_a.sql", "unfinished")
    outcomes = json.loads(site.marq("add", "PS", "PS_*", "ps_b", "--schema", "raw", "--json"))
    assert [(outcome["table"], outcome["written"]) for outcome in outcomes] == [("raw.ps_a", False), ("raw.ps_b", True)]
    assert mine.read_text() == "unfinished"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["PS", "ps_job", "ps_jbo"], "Did you mean `ps_job`"),
        (["HR", "ps_job"], "no source `HR`"),
        (["PS", "ps_job", "--schema", "etl"], "keeps the schema"),
        (["PS", "ps_job", "--key", "emplyd"], "Did you mean `emplid`"),
        (["PS", "ps_job", "--system", "campus"], "It serves: hcm"),
    ],
)
def test_a_wrong_call_writes_nothing(site, arguments, cause):
    site.at_source("create table ps_job (emplid text primary key)")
    assert cause in site.marq("add", *arguments, status=2)
    assert not (site.root / "sql").exists()


def test_a_key_is_tested_on_the_data(site):
    site.at_source("create table t (a int unique, b int); insert into t values (null, 1), (null, 2)")
    printed = site.marq("add", "PS", "t")
    assert "(a), from the primary key or a unique index, is not unique" in printed
    assert site.table("ps.t").header.keyless
    site.marq("add", "PS", "t", "--schema", "again", "--key", "B")
    assert 'key = ["b"]' in site.read("sql/again/t.sql")
    assert "fill in `key`" in site.marq("add", "PS", "t", "--schema", "wrong", "--key", "a")


def test_keys_from_real_peopletools_metadata(site):
    columns = rows_of("peopletools/table_columns.csv")
    for table in {column["table_name"] for column in columns}:
        own = [c for c in columns if c["table_name"] == table]
        typed = [f"{c['column_name']} {'date' if c['oracle_type'] == 'date' else 'text'}" for c in own]
        site.at_source(f"create table {table} ({', '.join(typed)})")
    for table in ("PSRECDEFN", "PSRECFIELD"):
        site.at_source(f"create table {table} as from '{sample(f'peopletools/{table}.csv')}'")
    assert "PeopleTools" in site.marq("add", "PS", "ps_*")
    assert {name.table: table.key for name, table in load_project(site.root).tables.items()} == {
        "ps_acad_prog": ("emplid", "acad_career", "stdnt_car_nbr", "effdt", "effseq"),
        "ps_acad_prog_tbl": ("institution", "acad_prog", "effdt"),
        "ps_person": ("emplid",),
    }


AWKWARD = [
    "Id",
    "user",
    "order",
    "at",
    "two words",
    'a"b',
    "sys_x",
    "stage_source",
    "*/ é",
    "current_date",
    "$v",
    "end",
]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_awkward_names_are_read_as_they_are(site, engine, request):
    columns = ", ".join('"{}" int'.format(name.replace('"', '""')) for name in AWKWARD)
    values = tuple(range(len(AWKWARD)))
    sql = f'create table sysadm."My Table" ({columns}, primary key ("Id", "user"));'
    sql += f'insert into sysadm."My Table" values {values}'
    if engine == "postgres":
        site.configure(url := request.getfixturevalue("postgres").new_database())
        with psycopg.connect(url) as connection:
            connection.execute(f"create schema sysadm; {sql}")
    else:
        site.at_source(sql)
    site.marq("add", "PS", "my table")
    assert site.table("ps.my_table").key == ("id", "user")
    assert staged_rows(site, "ps.my_table") == [values]


def test_a_table_that_cannot_be_read_stops_no_other(site):
    site.at_source("create table gone (id int); create view a as from gone; drop table gone")
    site.at_source("create table b (id int primary key)")
    assert "Could not write sql/ps/a.sql" in site.marq("add", "PS", "*", status=1)
    assert site.table("ps.b").key == ("id",)


def test_a_table_in_another_schema(site):
    site.at_source("create schema other; create table other.t (id int primary key); insert into other.t values (7)")
    site.marq("add", "PS", "other.t")
    assert staged_rows(site, "ps.t") == [(7,)]


def test_a_file(site):
    site.configure(more='[sources.FILES]\npath = "extracts"')
    site.write("extracts/People.csv", "Person ID,Name,SSN\n007,Ann,1\n")
    site.marq("add", "FILES", "people", "--key", "Person ID")
    assert staged_rows(site, "files.people") == [("007", "Ann")]
