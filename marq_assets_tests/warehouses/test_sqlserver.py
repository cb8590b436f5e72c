"""marq's SQL Server warehouse on the stand-in, which checks every batch with Microsoft's parser."""

import json
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from marq_assets.databases import database_named
from marq_assets.databases.sqlserver import bulk
from marq_assets.databases.sqlserver.indexes import indexable
from marq_assets.databases.sqlserver.warehouse_sql import batches_of
from marq_assets.onboarding.doctor.warehouse import WarehouseExamination
from marq_assets.project.names import TableName
from marq_assets.project.types import BIGINT, TEXT, Column, SqlType
from marq_assets.warehouse.errors import WarehouseError

AWKWARD = {
    "bigint": [-(2**63), 2**63 - 1],
    "boolean": [True, False],
    "decimal(38, 10)": [Decimal("9" * 28 + "." + "9" * 10), Decimal("-0.0000000001")],
    "double": [0.1 + 0.2, -1.7976931348623157e308],
    "varchar(6)": ["a  ", "é\U0001f600'?"],
    "varchar": ["x\r\n\\\n" * 1000, " "],
    "blob": [b"\1" * 9000, b"\0\xff\0"],
    "date": [date(1, 1, 1), date(9999, 12, 31)],
    "time": [time(23, 59, 59, 999999), time()],
    "timestamp": [datetime(1752, 2, 29, 1, 2, 3, 4), datetime(9999, 12, 31, 23, 59, 59, 999999)],
    "timestamptz": [datetime(2024, 3, 10, 2, 30, 0, 1, UTC), datetime(1900, 1, 1, tzinfo=UTC)],
}
NUMBERS = TableName("dw", "numbers")


def sent(site, start):
    return [batch for batch in site.server.batches if batch.startswith(start)]


@pytest.fixture
def odbc(stand_in, stand_in_template):
    """The stand-in, reached through pyodbc and a real ODBC driver."""
    stand_in.server.connection_class = stand_in_template[0].OdbcConnection
    return stand_in


@pytest.fixture
def loaded(stand_in):
    stand_in.source("create table t as select n::int as id, 1 as val, 'a' as code from range(20) as g (n)")
    stand_in.stage("st.t", "select id, val, code from t")
    stand_in.run()
    return stand_in


@pytest.mark.parametrize(
    "batch",
    [
        "select a > 1 as b from t",
        "select greatest(a, b) as c from t",
        "select 1 as a from (select count(*) from t) as q",
        "select 1 as a from (select a, a from t) as q",
        "select sum((select 1)) as a from t",
        "select a from t group by 1",
        "select rank() over (order by 1) as r from t",
        "select a from t order by a, a",
        "select case when a = 1 then null end as b from t",
        pytest.param(f"insert into t (a) values {', '.join(['(1)'] * 1001)}", id="1001 rows"),
    ],
)
def test_the_stand_in_refuses_what_sql_server_would(stand_in_template, batch):
    module, _ = stand_in_template
    with pytest.raises(module.pyodbc.ProgrammingError):
        module.Server(url=None).check(batch)


def test_documents_carry_every_type_whole_through_odbc(odbc):
    columns = [Column(f"c{place}", SqlType.parse(type_)) for place, type_ in enumerate(AWKWARD)]
    rows = [(None,) * len(columns), *zip(*AWKWARD.values(), strict=True)]  # a first NULL tells the driver nothing
    batch = pl.DataFrame(rows, schema=[column.name for column in columns], orient="row")
    with odbc.engine() as engine:
        engine.warehouse.catalogue.create_table(NUMBERS, columns)
        engine.warehouse.write.load('"dw"."numbers"', columns, [batch.clear(), batch])
    assert odbc.server.sql("select * from dw.numbers order by c0 nulls first") == rows


def test_a_bad_value_late_in_a_document_rolls_the_load_back_through_odbc(odbc):
    columns = [Column("code", SqlType.parse("varchar(2)"))]
    batches = [pl.DataFrame({"code": ["a"]}), pl.DataFrame({"code": ["b"] * 50 + ["too long"]})]
    with odbc.engine() as engine:
        warehouse = engine.warehouse
        warehouse.catalogue.create_table(NUMBERS, columns)
        with pytest.raises(WarehouseError, match="The warehouse says"), warehouse.transaction():
            warehouse.write.load('"dw"."numbers"', columns, batches)
        assert warehouse.count('"dw"."numbers"') == 0


def test_two_nights_through_odbc_tell_apart_what_sql_server_takes_for_equal(odbc):
    odbc.source("""create table t (id varchar, val varchar);
        insert into t values ('a', ''), ('a ', 'x'), ('A', null), ('', 'x'), (' ', 'x'), (null, 'x')""")
    odbc.stage("st.t", "select id, val from t")
    assert odbc.run().counts("st.t") == (6, 0, 0)
    odbc.source("update t set val = coalesce(val || ' ', '') where id in ('a', 'A', ''); delete from t where id = ' '")
    assert odbc.run().counts("st.t") == (0, 3, 1)
    assert set(odbc.server.sql("select id, val from st.t where stage_deleteflag = 0")) == set(odbc.source("from t"))


def test_rows_that_the_driver_drops_without_a_word_fail_the_load(loaded, monkeypatch):
    send = loaded.server.connection_class.send
    monkeypatch.setattr(
        loaded.server.connection_class, "send", lambda *call: send(*call[:2], json.dumps(json.loads(call[2])[1:]))
    )
    loaded.source("update t set val = 2")
    assert "arrived" in loaded.attempt(full=True).errors
    assert loaded.value("select sum(val) from st.t") == 20


def test_documents_are_cut_to_a_size_and_no_value_is_cut_or_lost(monkeypatch):
    monkeypatch.setattr(bulk, "DOCUMENT_BYTES", 20_000)
    sql, columns = database_named("tsql").warehouse_sql, [Column("id", BIGINT), Column("note", TEXT)]
    batch = pl.DataFrame({"id": range(2000), "note": ["x" * 4000, *["y"] * 1998, "z" * 4001]})
    documents = list(bulk.as_json(batch, columns, sql))
    assert [tuple(row.values()) for part in documents for row in json.loads(part.text)] == batch.rows()
    assert all(len(part.text) < 25_000 for part in documents)
    assert ["nvarchar(max)" in part.select for part in documents] == [False] * (len(documents) - 1) + [True]
    with pytest.raises(WarehouseError, match="NaN"):
        list(bulk.as_json(pl.DataFrame({"f": [float("nan")]}), [Column("f", SqlType.parse("double"))], sql))


def test_values_that_sql_server_cannot_hold_are_set_aside(stand_in):
    stand_in.source("""create table t (id int, code varchar, rate double);
        insert into t values (1, 'ab', 0), (2, 'a\U0001f600', 1), (3, 'a', 'nan'), (4, 'a', 1e-310)""")
    stand_in.stage("st.t", "select id, code, rate from t", types={"code": "varchar(2)"})
    assert stand_in.run().load("st.t").rejected == 3
    assert stand_in.rows("select id from st.t") == [(1,)]


@pytest.mark.parametrize(
    ("types", "kept"),
    [
        (["varchar(850)", "integer"], 1),
        (["date", "varchar(800)", "varchar(30)", "varchar(30)"], 3),
        (["integer", "varchar", "integer"], 1),
        (["blob"], 0),
        (["integer"] * 40, 32),
    ],
)
def test_an_index_key_stays_within_1700_bytes_and_32_columns(types, kept):
    assert len(indexable([Column("c", SqlType.parse(type_)) for type_ in types])) == kept


def test_a_users_index_is_made_again_around_a_widened_column(loaded):
    loaded.edit("create unique index mine on st.t (id desc) include (val) where code is not null")
    before = loaded.rows(definition := "select indexdef from pg_indexes where indexname = 'mine'")
    loaded.source("alter table t alter val type bigint; update t set val = 5e9 where id = 1")
    assert loaded.run().counts("st.t") == (0, 1, 0)
    assert sent(loaded, 'drop index "mine"') and loaded.rows(definition) == before


@pytest.mark.parametrize("snapshots", [True, False])
def test_a_big_change_rebuilds_indexes_unless_that_would_lock_out_readers(loaded, monkeypatch, snapshots):
    monkeypatch.setattr("marq_assets.staging.merge.MANY_ROWS", 10)
    loaded.edit(f"update sys.settings set is_read_committed_snapshot_on = {snapshots}")
    loaded.edit("create index plain on st.t (val); create unique index guard on st.t (id)")
    loaded.source("update t set val = 2")
    loaded.server.batches.clear()
    loaded.run()
    assert not sent(loaded, 'alter index "guard"')
    steps = [batch.split()[5] for batch in sent(loaded, 'alter index "plain"')]
    assert steps == ([] if snapshots else ["disable", "rebuild"])


def test_storage_follows_the_header_and_leaves_a_dbas_own(stand_in):
    def held():
        return stand_in.server.sql("select compression from sys.storage")

    with stand_in.engine() as engine:
        catalogue = engine.warehouse.catalogue
        catalogue.create_table(NUMBERS, [Column("id", SqlType.parse("integer"))])
        for storage, expected in (("columnstore", "COLUMNSTORE"), ("page", "PAGE"), ("page", "PAGE"), (None, "PAGE")):
            catalogue.keep_storage(NUMBERS, storage)
            assert held() == [(expected,)]
        assert len(sent(stand_in, 'alter table "dw"."numbers" rebuild')) == 1
        catalogue.keep_storage(NUMBERS, "columnstore")
        catalogue.reshape(NUMBERS, [Column("id", BIGINT)])
        assert held() == [("COLUMNSTORE",)]
        catalogue.keep_storage(NUMBERS, None)
        assert held() == []
        stand_in.server.sql("insert into sys.storage values (object_id('dw.numbers'), 'by_id', 1, 'NONE')")
        with pytest.raises(WarehouseError, match="clustered index `by_id`"):
            catalogue.keep_storage(NUMBERS, "columnstore")


@pytest.mark.promise
def test_a_run_outlasts_a_deadlock_and_applies_a_change_of_storage_alone(loaded, stand_in_template, monkeypatch):
    send, refusals = loaded.server.connection_class.send, ["Chosen as the deadlock victim. (1205) (SQLExecDirectW)"]

    def deadlocked_once(*call):
        if refusals:
            raise stand_in_template[0].pyodbc.Error("40001", refusals.pop())
        return send(*call)

    monkeypatch.setattr(loaded.server.connection_class, "send", deadlocked_once)
    loaded.source("update t set val = 2 where id = 1")
    loaded.model("dm.m", "select id, val from st.t", key="id")
    assert (loaded.run().counts("st.t"), refusals) == ((0, 1, 0), [])
    loaded.model("dm.m", "select id, val from st.t", key="id", storage="columnstore")
    assert loaded.run("dm.m").counts("dm.m") == (0, 0, 0)
    assert loaded.server.sql("select compression from sys.storage") == [("COLUMNSTORE",)]


def test_statistics_wait_for_the_commit_and_the_catalogue_is_read_without_locks(loaded):
    open_, level, watched = False, "", set()
    for batch in loaded.server.batches:
        open_ = {"begin transaction": True, "commit": False}.get(batch, open_)
        level = batch.rpartition("level ")[2] if "isolation level" in batch else level
        reads_catalogue = "sys.columns" in batch or "sys.indexes" in batch
        assert (level == "read uncommitted") == (reads_catalogue or batch.endswith("uncommitted")), batch
        if batch == 'update statistics "st"."t"':
            watched.add(open_)
    assert watched == {False}


def test_a_procedure_is_cut_at_go_and_its_failure_fails_the_table(loaded):
    loaded.edit("create table st.calls (n int)")
    loaded.write("ops.count", 'kind = "procedure"\ndepends_on = ["st.t"]', "insert into st.calls values (1)\nGO 2\n")
    loaded.run()
    assert loaded.value("select count(*) from st.calls") == 2
    loaded.write("ops.count", 'kind = "procedure"\ndepends_on = ["st.t"]', "delete from st.missing")
    assert "st.missing" in loaded.attempt().errors
    assert list(batches_of("select '\ngo\n' /*\ngo\n*/\n go -- next\nselect 2")) == [
        "select '\ngo\n' /*\ngo\n*/",
        "select 2",
    ]


@pytest.mark.parametrize("query", ["delete from st.t", "select 1 as a delete from st.t", "select * into x from st.t"])
def test_read_only_takes_nothing_but_a_select(stand_in, query):
    with stand_in.engine(read_only=True) as engine:
        assert engine.warehouse.rows("select 'delete' as \"into\"") == [("delete",)]
        with pytest.raises(WarehouseError, match="read-only"):
            engine.warehouse.rows(query)


def test_lacking_rights_are_given_as_grants_that_parse(loaded, scriptdom):
    loaded.edit("create or replace function has_perms_by_name(a text, b text, c text) returns int return 0")
    with loaded.engine(read_only=True) as engine:
        cures = engine.warehouse.access.lacking(["st", "new"])
    assert {'grant create schema to "postgres";', 'grant alter on schema::"st" to "postgres";'} <= set(cures)
    assert scriptdom(" ".join(cures)) == []


@pytest.mark.parametrize("snapshots", [True, False])
def test_doctor_warns_where_readers_would_wait(stand_in, snapshots):
    stand_in.server.sql(f"update sys.settings set is_read_committed_snapshot_on = {snapshots}")
    findings = list(WarehouseExamination(stand_in.project).findings([]))
    assert ("set read_committed_snapshot on" in repr(findings)) != snapshots


def test_an_old_compatibility_level_is_refused_with_the_cure(stand_in):
    stand_in.server.sql("update sys.settings set compatibility_level = 120")
    with pytest.raises(WarehouseError, match="set compatibility_level = 150"), stand_in.engine():
        pass


def test_an_instant_is_read_from_the_drivers_struct(stand_in_template):
    from marq_assets.databases.sqlserver.warehouse import _instant

    raw = struct.pack("<hHHHHHIhh", 2024, 12, 31, 22, 0, 0, 123_456_700, -3, -30)
    assert _instant(raw) == datetime(2025, 1, 1, 1, 30, 0, 123_456, UTC)
