"""What is particular to DuckDB as a source."""

import subprocess
import sys
from datetime import UTC, datetime, time

import pytest

from marq_assets.project.years import Years
from marq_assets.sources.base import ERROR, KEY_HASH, ROW_HASH, MissingTableError, SourceError, TransientError
from marq_assets_tests.plain_hash import XXH3_OF_A, mixed
from marq_assets_tests.sources.databases import ids, whole


def test_values_beyond_marqs_types_set_their_rows_aside(duck):
    duck.run("""
        create table sysadm.extremes as from (values
            (1, date '2020-01-01', timestamp '2020-01-01', 5::hugeint, time '23:59:59.999999'),
            (2, 'infinity', null, null, null), (3, '0044-03-15 (BC)', null, null, null),
            (4, null, '-infinity', null, null), (5, null, null, 170141183460469231731687303715884105727, null),
            (6, null, null, null, '24:00:00')) as v (id, d, ts, wide, clock)""")
    found = duck.read("select id, d, ts, wide, clock from extremes")
    assert found[ERROR].str.extract(r"^(\w+):").to_list() == [None, "d", "d", "ts", "wide", "clock"]
    assert found.select("wide", "clock").row(0) == (5, time.max)


def test_other_types_are_read_and_found_again_by_key(duck):
    duck.run("""
        create table sysadm.others as select 1 as id, '6ba7b810-9dad-11d1-80b4-00c04fd430c8'::uuid as u,
            'b'::enum('a', 'b') as e, [1, 2] as list, '2020-01-01 00:00:00.123456789'::timestamp_ns as fine,
            'a' || chr(0) as nul, 'nan'::double as nan, 0.1::real as r, true as flag, '' as empty,
            18446744073709551615::ubigint as big, timestamptz '2020-12-31 23:00:00-05' as instant""")
    expected = {
        "u": "6ba7b810-9dad-11d1-80b4-00c04fd430c8",
        "e": "b",
        "list": "[1, 2]",
        "fine": datetime(2020, 1, 1, 0, 0, 0, 123456),
        "nul": "a\0",
        "flag": True,
        "big": 2**64 - 1,
        "instant": datetime(2021, 1, 1, 4, tzinfo=UTC),
        "empty": "",
    }
    key = [*expected, "nan", "r"]
    with duck.reader(f"select id, {', '.join(key)} from others", key=key, year="instant") as reader:
        found = whole(reader)
        assert found.select(*expected).to_dicts() == [expected]
        assert ids(reader, keys=found.select(key).rows(), years=Years(2021, 2021)) == [1]


def test_the_hashes_are_pinned_so_they_outlive_any_librarys_version(duck):
    table = duck.create({"id": "integer", "name": "varchar"}, [(1, "a"), (2, None)])
    keys = [mixed(1, "id/0/0"), mixed(2, "id/0/0")]
    rows = [keys[0] + mixed(XXH3_OF_A, "name/0/0"), keys[1]]
    found = duck.read(f"select name, id from {table}").sort("id")
    for name, totals in ((KEY_HASH, keys), (ROW_HASH, rows)):
        assert found[name].to_list() == [mixed(total, "row") % 2**60 for total in totals]


def test_a_value_that_does_not_fit_hashes_unlike_null(duck):
    table = duck.create({"id": "integer", "pay": "varchar"}, [(1, None), (1, "bad"), (1, "worse")])
    found = duck.read(f"select id, pay from {table}", types={"pay": "integer"})
    assert (found["pay"].null_count(), found[ROW_HASH].n_unique()) == (3, 3)


def test_two_readers_share_the_file_and_leave_it_free(duck):
    select = f"select id from {duck.create({'id': 'integer'}, [(1,)])}"
    with duck.reader(select) as first, duck.reader(select) as second:
        assert ids(first) == ids(second) == [1]
    duck.run("checkpoint")


def test_a_file_that_another_program_writes_is_worth_another_try(duck):
    script = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, duck.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as w:
        w.stdout.readline()
        with pytest.raises(TransientError, match="another program"):
            duck.source().table_names()


def test_a_query_past_the_timeout_is_stopped(duck):
    with pytest.raises(TransientError, match="timeout"):
        duck.read("select sum(range % 7) as id from range(1000000000000)", settings="timeout = 0.2")


def test_an_error_in_mid_stream_is_a_source_error(duck):
    with pytest.raises(SourceError, match="broken row") as raised:
        duck.read("select if(range = 400000, error('broken row'), range) as id from range(400001)")
    duck.run("checkpoint")  # the file is free, although the error is still held
    assert type(raised.value) is SourceError


def test_a_missing_schema_is_a_missing_table(duck):
    with pytest.raises(MissingTableError):
        duck.read("select id from no_such_schema.staff")
