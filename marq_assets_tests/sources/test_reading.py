"""What every database source does."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pytest

from marq_assets.sources.base import (
    ERROR,
    KEY_UNREADABLE,
    MATCHES,
    Hashes,
    MissingTableError,
    Rows,
    SourceError,
)
from marq_assets.sources.frames import polars_schema
from marq_assets.sources.sql import batching
from marq_assets_tests.sources.databases import whole
from marq_assets_tests.sources.fake_oracle import FakeOracle

STAFF = {"id": "integer", "dept": "varchar", "pay": "integer"}
STAFF_ROWS = [(1, "HR", 10), (2, "IT", 20), (3, None, 30), (4, "HR", 40)]


def test_values_arrive_untouched(database):
    columns = {"id": "bigint", "name": "varchar", "pay": "decimal(18, 2)", "rate": "double", "photo": "blob"}
    columns |= {"born": "date", "seen": "timestamp"}
    rows = [
        (0, "-", Decimal(1), 1.0, b"-", date(12, 1, 2), datetime(12, 1, 2)),
        (1, ' a,"b"\r\n\\N é😀 ', Decimal("-40.25"), 0.1 + 0.2, b"\0\xff", date.min, datetime.min),
        (2, " ", Decimal("0.05"), -1e300, b",", date.max, datetime.max),
        (3, None, None, None, None, None, None),
        (999_999_999_999_999_999, "NULL", Decimal(0), 0.0, b"\n", date(2024, 2, 29), datetime(1969, 1, 2, 3, 4, 5, 6)),
    ]
    select = f"select {', '.join(columns)} from {database.create(columns, rows)}"
    with database.reader(select, types={"born": "date"}) as reader:
        found = whole(reader)
    assert found.select(*columns).schema == polars_schema(reader.columns)
    assert found.select(*columns).rows() == rows
    assert found[ERROR].count() == 0


def test_the_select_may_join_group_and_rename(database):
    table = database.create(STAFF, STAFF_ROWS)
    select = f"""
        with paid as (select dept, sum(pay) as total from {table} group by dept)
        select s.id as ID, p.total as "Dept Total" from {table} as s join paid as p on p.dept = s.dept
        order by s.pay;"""
    assert database.read(select).select("id", "dept total").rows() == [(1, 50), (2, 20), (4, 50)]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("dept = 'HR'", [1, 0, 0, 1]),
        ("doubled > 30 and dept <> 'HR'", [0, 1, 0, 0]),
        ("id in (select o.id + 1 from {table} as o where o.pay < 30)", [0, 1, 1, 0]),
    ],
)
def test_where_marks_each_row_and_sees_hidden_columns(database, where, expected):
    table = database.create(STAFF, STAFF_ROWS)
    with database.reader(f"select id, pay * 2 as doubled from {table}", where=where.format(table=table)) as reader:
        assert whole(reader, matching=False)[MATCHES].to_list() == expected
        kept = [1] * sum(expected) if reader.can_filter else expected
        assert whole(reader)[MATCHES].to_list() == kept


def test_where_applies_after_groups_windows_and_unions(database):
    table = database.create(STAFF, STAFF_ROWS)
    for select, expected in {
        f"select min(id) as id, sum(pay) as n from {table} group by dept": [(1, 50), (3, 30)],
        f"select id, sum(pay) over (order by id) as n from {table} where id < 4": [(2, 30), (3, 60)],
        f"select id, pay as n from {table} where id > 3 union all select -id, 35 - pay from {table}": [
            (-1, 25),
            (4, 40),
        ],
    }.items():
        assert database.read(select, where="n > 20").filter(**{MATCHES: 1}).select("id", "n").rows() == expected


def test_a_select_in_the_sources_dialect_keeps_its_schema_and_where(hashing):
    table = hashing.create(STAFF, STAFF_ROWS)
    select = f"with t as (select * from {table}) -- from here\nselect id, pay as n from t -- the end\n;"
    found = hashing.read(select, dialect=hashing.engine, where="dept = 'HR' -- only")
    assert found.select("id", "n").rows() == [(1, 10), (4, 40)]


def test_a_value_that_does_not_fit_its_declared_type_sets_only_its_row_aside(database):
    table = database.create({"id": "varchar", "pay": "decimal(18, 2)"}, [("1", 5), ("2", Decimal("5.5")), ("x", 6)])
    found = database.read(f"select id, pay from {table}", types={"id": "integer", "pay": "integer"})
    assert found.select("id", "pay", KEY_UNREADABLE).rows() == [(None, 6, True), (1, 5, False), (2, None, False)]
    assert found[ERROR].is_not_null().to_list() == [True, False, True]


def test_a_missing_table_and_a_missing_column_are_told_apart(database):
    with pytest.raises(MissingTableError, match="Source HR"):
        database.read("select id from no_such_table")
    table = database.create(STAFF)
    for column in ("renamed", '"RENAMED"'):
        with pytest.raises(SourceError, match=r"(?is)renamed.*sql/stage/it.sql") as raised:
            database.read(f"select id, {column} from {table}")
        assert type(raised.value) is SourceError


def test_a_counter_is_refused_as_a_stamp(database):
    with pytest.raises(SourceError, match="`changed_at` names `pay`"):
        database.read(f"select id, pay from {database.create(STAFF)}", changed_at="pay")


def test_the_delete_log_gives_keys_typed_as_the_tables(database):
    table = database.create(STAFF)
    log = database.create({"gone": "varchar", "dept": "varchar"}, [("7", "HR"), ("seven", "HR")])
    select, key = f"select id, dept from {table}", ["id", "dept"]
    for delete_log in (f"select gone, dept from {log}", f"select dept, 1 as other, gone as id from {log}"):
        with database.reader(select, key=key, delete_log=delete_log) as reader:
            assert [batch.to_dicts() for batch in reader.logged_deletes()] == [[{"id": 7, "dept": "HR"}]]
    for delete_log in (f"select gone from {log}", "select id, dept from no_such_table"):
        with database.reader(select, key=key, delete_log=delete_log) as reader, pytest.raises(SourceError) as raised:
            list(reader.logged_deletes())
        assert type(raised.value) is SourceError
        assert "delete_log" in str(raised.value)


def test_batches_are_bounded_and_can_be_drawn_from_another_thread(database, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_BYTES", 50_000)
    table = database.create({"id": "integer", "note": "varchar"}, [(n, "x" * 100) for n in range(80)])
    select = f"select a.id * 80 + b.id as id, a.note from {table} as a cross join {table} as b"
    with database.reader(select) as reader, ThreadPoolExecutor(1) as pool:
        batches = pool.submit(list, reader.rows(Rows(), Hashes.NONE)).result()
        assert sorted(n for batch in batches for n in batch["id"]) == list(range(6400))
        assert max(batch.height for batch in batches) <= 2048

        given_up = reader.rows(Rows(), Hashes.NONE)
        next(given_up)
        assert whole(reader, Hashes.NONE).height == 6400
        with pytest.raises(RuntimeError, match="ended by a later one"):
            next(given_up)


def test_the_catalogue_gives_columns_keys_and_indexes(database):
    if isinstance(database, FakeOracle):
        pytest.skip("test_oracle.py covers the catalogue's views")
    table = database.create(STAFF)
    database.run(f"create unique index {table}_key on {database.qualified(table)} (dept, id desc)")
    database.run(f"create index {table}_pay on {database.qualified(table)} (pay, id)")
    source = database.source()
    found = source.catalogue(table.upper())
    assert found.name.lower() == table
    assert found.name in source.table_names()
    families = [(column.name.lower(), column.type.family) for column in found.columns]
    assert families == [("id", "number"), ("dept", "varchar"), ("pay", "number")]
    assert [[name.lower() for name in key] for key in found.unique_keys] == [["dept", "id"]]
    assert {name.lower() for name in found.indexed} == {"dept", "pay"}
    with pytest.raises(MissingTableError, match="no_such_table"):
        source.catalogue("no_such_table")


def test_text_that_is_not_utf8_in_sqlite_sets_only_its_row_aside(sqlite):
    table = sqlite.create({"id": "integer", "v": "varchar"}, [(1, "Zoë"), (2, "b"), (3, None)])
    sqlite.run(f"update {table} set v = cast(x'4a6f73e9' as text) where id = 2")
    found = sqlite.read(f"select id, v from {table}")
    assert (found["v"].to_list(), found[ERROR].is_null().to_list()) == (["Zoë", None, None], [True, False, True])
