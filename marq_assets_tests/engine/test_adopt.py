from datetime import date, datetime

import pytest

from marq_assets.engine import RunOptions, run_tables
from marq_assets.onboarding.adopt import adopt, staged_tables
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import TableName

CREATED, CHANGED = datetime(2019, 1, 1), datetime(2021, 5, 1)
AUDIT = "stage_created timestamp, stage_modified timestamp, stage_deleteflag {flag}, stage_source varchar(20)"


def legacy(site, rows, flag="integer", more=""):
    site.source("create table t (id integer, name varchar(20), born date)")
    site.stage("ps.t", "select id, name, born from t", year="born")
    site.edit("create schema ps")
    site.edit(f"create table ps.t (id integer not null, name varchar(10), born date, {AUDIT.format(flag=flag)}{more})")
    for row in rows:
        site.edit(f"insert into ps.t values ({row})")


def row(id_, name, flag="0", source="'SRC'", more=""):
    return f"{id_}, '{name}', date '2020-03-01', timestamp '{CREATED}', timestamp '{CHANGED}', {flag}, {source}{more}"


def adopted(site, source=None):
    with site.engine() as engine:
        return adopt(engine, engine.project.table("ps.t"), source)


def test_the_first_run_opens_versions_only_for_rows_that_differ(site):
    rows = [(1, "same"), (2, "old"), (3, "gone"), (4, "flagged", "1"), (5, "returns", "1")]
    legacy(site, [row(*fields, more=", 'a1b2'") for fields in rows], more=", sys_hash_id varchar(64)")
    site.edit("create index by_name on ps.t (name)")
    site.edit("create view ps.mine as select id, name from ps.t where stage_deleteflag = 0")
    site.source("insert into t values (1, 'same', '2020-03-01'), (2, 'new', '2020-03-01')")
    site.source("insert into t values (5, 'returns', '2020-03-01'), (6, 'a name past ten', null)")
    assert "marq adopt ps.t" in site.attempt().errors

    adoption = adopted(site)
    assert (adoption.error, adoption.rows, adoption.flagged) == ("", 5, 2)
    night, now = site.run(), site.now

    assert night.counts("ps.t") == (2, 1, 1)
    assert all(check.passed for check in night["ps.t"].checks if check.name != "schema_drift")
    assert site.rows("select id, stage_created, stage_modified, stage_deleteflag from ps.t order by id") == [
        (1, CREATED, CHANGED, 0),
        (2, CREATED, now, 0),
        (3, CREATED, now, 1),
        (4, CREATED, CHANGED, 1),
        (5, CREATED, now, 0),
        (6, now, now, 0),
    ]
    history = "select id, name, psa_valid_from, psa_valid_to, psa_deleted_at from ps_psa.t order by id, psa_valid_from"
    assert site.rows(history) == [
        (1, "same", CHANGED, None, None),
        (2, "old", CHANGED, now, None),
        (2, "new", now, None, None),
        (3, "gone", CHANGED, now, now),
        (4, "flagged", CREATED, CHANGED, CHANGED),
        (5, "returns", CREATED, CHANGED, CHANGED),
        (5, "returns", now, None, None),
        (6, "a name past ten", now, None, None),
    ]
    assert site.value("select count(*) from ps.mine") == 4
    with site.engine() as engine:
        assert "by_name" in engine.warehouse.catalogue.index_names(TableName("ps", "t"))
    assert site.run().load("ps.t").rows_read == 0


@pytest.mark.parametrize(
    ("flag", "yes", "no"), [("boolean default false", "true", "null"), ("char(1) default 'N'", "'Y'", "'n'")]
)
def test_flags_of_other_types(site, flag, yes, no):
    legacy(site, [row(1, "live", no), row(2, "gone", yes)], flag)
    assert not adopted(site).error
    assert site.rows("select id, stage_deleteflag from ps.t order by id") == [(1, 0), (2, 1)]


def test_a_table_with_no_audit_columns_and_an_old_landing_table(site):
    site.source("create table t as select 1 as id, cast(1.5 as decimal(9, 2)) as pay, date '2020-01-01' as born")
    site.stage("ps.t", "select id, pay, born from t")
    site.edit("create schema ps")
    site.edit("create schema ps_cdc")
    site.edit("create table ps_cdc.t (id integer primary key)")
    site.edit("create table ps.t as select 1 as id, cast(1.5 as numeric) as pay, 'x' as note")
    notes = " ".join(adopted(site).notes)
    assert "does not select note" in notes and "ps_cdc.t was dropped" in notes

    (result,) = run_tables(site.project, RunOptions())
    assert (result.error, result.loads[0].updated) == ("", 1)
    assert site.rows("select id, pay, born, stage_source from ps.t") == [(1, 1.5, date(2020, 1, 1), "SRC")]
    assert "marq's already" in adopted(site).notes[0]


def test_rows_of_an_unknown_source_need_one_named(embedded):
    embedded.sources["TWO"] = embedded.sources["SRC"]
    legacy(embedded, [row(1, "a", source="'two '"), row(1, "b", source="'PeopleSoft'")])
    assert "--source NAME" in adopted(embedded).error
    with pytest.raises(ProjectError, match="These do: SRC, TWO"):
        adopted(embedded, "THREE")
    assert not adopted(embedded, "SRC").error
    assert embedded.rows("select name, stage_source from ps.t order by name") == [("a", "TWO"), ("b", "SRC")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"insert into ps.t values ({row(1, 'twice', flag=repr('N'))})", "Duplicate key: these occur more than once"),
        ("update ps.t set stage_deleteflag = '?'", "neither yes nor no"),
        ("update ps.t set stage_modified = timestamp '9999-01-01'", "lies in the future"),
        ("alter table ps.t rename column id to other", "no column `id`"),
        ("alter table ps.t add column span interval", "marq does not store"),
    ],
)
def test_a_refused_table_is_left_as_it_was(site, change, cause):
    legacy(site, [row(1, "a", "'N'")], "char(1)")
    site.edit(change)
    before = site.rows("select * from ps.t")
    assert cause in adopted(site).error
    assert site.rows("select * from ps.t") == before
    assert site.rows("select * from etl.table_state") == []


def test_patterns_choose_staged_tables(embedded):
    for name in ("ps.a", "ps.b", "ifs.c"):
        embedded.stage(name, "select id from t")
    assert [str(table.name) for table in staged_tables(embedded.project, ["PS.*", "ps/a"])] == ["ps.a", "ps.b"]
    with pytest.raises(ProjectError, match=r"no staged table `dm\.x`"):
        staged_tables(embedded.project, ["dm.x"])
