"""marq through Microsoft's own ODBC driver. The stand-in answers, so no SQL Server takes part."""

from decimal import Decimal

import polars as pl
import pytest

from marq_assets.project.types import Column, SqlType
from marq_assets.sources.base import ERROR, Hashes, MissingTableError, Rows, SourceError, TransientError
from marq_assets_tests.servers import wire
from marq_assets_tests.sources.databases import Database, ids, whole
from marq_assets_tests.warehouses.test_sqlserver import AWKWARD, NUMBERS

__all__ = ["wire"]
pytestmark = pytest.mark.promise
BOUNDED = {type_: values for type_, values in AWKWARD.items() if type_ not in ("varchar", "blob")}


@pytest.fixture
def source(wire, tmp_path):
    """SQL Server as a source, with a table `t` of 300 rows."""
    wire.server.ignores_case = True
    wire.server.sql("""create table t as select n as id, 'name ' || n as note from generate_series(1, 300) as n;
        create domain nvarchar_30 as bpchar; alter table t add name nvarchar_30; update t set name = note""")
    return Database("tsql", wire.tds.url, tmp_path)


def refusal(number):
    import pyodbc

    return pyodbc.Error("42000", f"It went wrong. ({number})")


@pytest.mark.parametrize("values", [AWKWARD, BOUNDED], ids=["as cells", "as Arrow"])
def test_every_type_is_written_and_read_whole(wire, source, values):
    columns = [Column(f"c{place}", SqlType.parse(type_)) for place, type_ in enumerate(values)]
    names = [column.name for column in columns]
    rows = [(None,) * len(columns), *zip(*values.values(), strict=True)]
    with wire.engine() as engine:
        engine.warehouse.catalogue.create_table(NUMBERS, columns)
        wire.tds.calls.clear()
        engine.warehouse.write.load('"dw"."numbers"', columns, [pl.DataFrame(rows, names, orient="row")])
        (name, types), *others = wire.tds.calls
        assert (name, types[-1], [name for name, _ in others]) == ("sp_prepexec", "nvarchar(max)", ["sp_unprepare"])
        assert engine.warehouse.rows("select * from dw.numbers order by c0") == rows
    with source.reader(f"select {', '.join(names)} from dw.numbers", key=["c0", "c4"]) as reader:
        assert whole(reader).select(names).rows() == rows
        assert whole(reader, keys=[(rows[2][0], rows[2][4])]).select(names).rows() == rows[2:]
    assert any(batch.endswith(") s\n;select rowcount_big()") for batch in wire.tds.batches) == (values is BOUNDED)


def test_nights_from_sql_server_into_sql_server(wire, source):
    wire.sources["SRC"]["url"] = source.url
    wire.stage("st.t", f"select id, name from t where name <> '{'lóng ' * 900}'")
    wire.model("dm.total", "select 1 as id, sum(id) as total from st.t", key="id")
    assert wire.run().counts("st.t") == (300, 0, 0)
    wire.server.sql("update t set name = 'Zoë 😀' where id = 1; delete from t where id = 2")
    night = wire.run()
    assert (night.counts("st.t"), night.load("st.t").method) == ((0, 1, 1), "checksum")
    assert wire.value("select name from st.t where id = 1") == "Zoë 😀"
    assert wire.value("select total from dm.total") == Decimal(300 * 301 // 2 - 2)


@pytest.mark.parametrize("column", ["name", "note"], ids=["as Arrow", "as cells"])
def test_half_a_surrogate_pair_sets_only_its_row_aside(wire, source, column):
    wire.server.sql(f"update t set {column} = case id when 1 then 'a\ue000' else '\ufffd😀' end where id < 3")
    found = source.read(f"select id, {column} from t")
    assert found[column].head(3).to_list() == [None, "\ufffd😀", "name 3"]
    assert found.filter(pl.col(ERROR).is_not_null())["id"].to_list() == [1]


@pytest.mark.parametrize("column", ["name", "note"], ids=["as Arrow", "as cells"])
def test_an_error_behind_the_rows_fails_the_read_and_no_connection_stays(wire, source, column):
    for number, kind in ((1205, TransientError), (8134, SourceError), (208, MissingTableError)):

        def fail(batch, number=number):
            if "hashbytes" in batch:
                raise refusal(number)

        wire.tds.after_rows = fail
        with pytest.raises(SourceError, match="It went wrong") as raised:
            source.read(f"select id, {column} from t")
        assert type(raised.value) is kind
    wire.tds.after_rows = lambda _: None
    with source.reader(f"select id, {column} from t") as reader:
        next(reader.rows(Rows(), Hashes.NONE))  # given up half way
        assert len(ids(reader)) == 300
    assert wire.tds.falls_idle()


def test_a_lost_connection_is_worth_another_try(wire, source):
    def cut(batch):
        for session in list(wire.tds.sessions) if "hashbytes" in batch else ():
            session.request.shutdown(2)

    wire.tds.after_rows = cut
    with pytest.raises(TransientError):
        source.read("select id, name from t")


def test_one_snapshot_lasts_unless_another_database_refuses_it(wire, source):
    with source.reader("select id, name from t") as reader:
        assert len(ids(reader)) == 300
        wire.server.sql("delete from t where id > 10")
        assert (len(ids(reader)), reader.one_snapshot, reader.warnings) == (300, True, [])
    wire.server.elsewhere = '"T"'
    with source.reader("select id, name from t") as reader:
        assert (len(ids(reader)), reader.one_snapshot) == (10, False)
        assert "without a snapshot" in reader.warnings[0]


def test_a_security_policy_is_told(wire, source):
    wire.server.sql("""create table other (id int); insert into sys.security_policies values (1, 1, 'p', true);
        insert into sys.security_predicates values (1, object_id('public.t'), 'FILTER')""")
    for table, warned in (("t", True), ("other", False)):
        with source.reader(f"select id from {table}") as reader:
            assert ["row policy on public.t" in warning for warning in reader.warnings] == [True] * warned
