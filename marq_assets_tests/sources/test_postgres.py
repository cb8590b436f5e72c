"""What is particular to PostgreSQL as a source."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import psycopg
import pytest

from marq_assets.databases import database_named
from marq_assets.project.years import Years
from marq_assets.sources.base import ERROR, ROW_HASH, Hashes, MissingTableError, Rows, SourceError, TransientError
from marq_assets_tests.harness import Site
from marq_assets_tests.sources.databases import Database, ids, whole

UNFIT = {
    "date": ("2020-01-01", ["infinity", "-infinity", "0044-03-15 BC", "10000-01-01"], date(2020, 1, 1)),
    "timestamp": ("2020-01-01", ["infinity", "0044-03-15 10:00 BC", "10000-01-01"], datetime(2020, 1, 1)),
    "timestamptz": ("2020-01-01 08:00+02", ["-infinity", "0001-01-01 00:00+02"], datetime(2020, 1, 1, 6, tzinfo=UTC)),
    "time": ("23:59:59.999999", ["24:00"], time.max),
    "numeric": ("1.50000000000000", ["NaN", "Infinity", "0.00000000001", "1e28"], Decimal("1.5")),
    "numeric(9, 2)": ("-1.5", ["NaN"], Decimal("-1.5")),
    "numeric(50)": ("9" * 38, ["1e38"], Decimal("9" * 38)),
}


@pytest.mark.parametrize("type_", UNFIT)
def test_values_beyond_marqs_types_set_their_rows_aside(pg, type_):
    good, unfit, expected = UNFIT[type_]
    table = pg.create({"id": "integer"})
    rows = ", ".join(f"({number}, '{value}')" for number, value in enumerate([good, *unfit]))
    pg.run(f"alter table sysadm.{table} add v {type_}; insert into sysadm.{table} values {rows}")
    with pg.reader(f"select id, v from {table}") as reader:
        together = whole(reader)
        assert together["v"].to_list() == [expected] + [None] * len(unfit)
        assert together[ERROR].count() == len(unfit)
        for number in range(together.height):  # a row reads the same whatever shares its batch
            assert whole(reader, keys=[(number,)]).equals(together[number])
    assert pg.read(f"select 1 as id, v from {table}")[ROW_HASH].n_unique() == together.height


def test_a_lone_column_keeps_null_empty_text_and_a_byte_order_mark(pg):
    for values in (["\ufeffa", None, "", "\\.", '"', "\r", "#", "a\r"], [None], [""], [None, None, "a", None]):
        table = pg.create({"id": "varchar"}, [(value,) for value in values])
        with pg.reader(f"select id from {table}") as reader:
            assert [v for batch in reader.rows(Rows(), Hashes.NONE) for v in batch["id"]] == values
            assert whole(reader)[ROW_HASH].n_unique() == len(set(values))


def test_other_types_are_read_and_found_again_by_key(pg):
    pg.run("""
        create type sysadm.mood as enum ('glad');
        create table sysadm.others as select 1 as id, '6ba7b810-9dad-11d1-80b4-00c04fd430c8'::uuid as u,
            'glad'::sysadm.mood as e, array[1, 2] as list, '{"a":  1}'::json as j, 'ab'::char(4) as padded,
            '10.0.0.1'::inet as ip, true as flag, 1200::numeric(2, -2) as rounded, time '01:02' as clock,
            'nan'::float8 as nan, 0.1::real as r, '-infinity'::float8 as low""")
    expected = {"u": "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "e": "glad", "list": "{1,2}", "j": '{"a":  1}'}
    expected |= {"padded": "ab  ", "ip": "10.0.0.1", "flag": True, "rounded": 1200, "clock": time(1, 2)}
    expected |= {"low": float("-inf")}
    key = [*expected, "nan", "r"]
    with pg.reader(f"select id, {', '.join(key)} from others", key=key) as reader:
        found = whole(reader)
        assert found.select(*expected).to_dicts() == [expected]
        assert ids(reader, keys=found.select(key).rows()) == [1]


def test_the_servers_settings_change_neither_values_nor_hashes(pg):
    pg.run("""create table sysadm.zoned as select 1 as id, timestamptz '2020-12-31 23:00-05' as instant,
        timestamp '2020-03-04' as wall, 0.1::float8 + 0.2 as f, '\\x5c'::bytea as b, interval '1 day' as span""")
    settings = (
        "timezone=America/Chicago datestyle=SQL,DMY extra_float_digits=0 bytea_output=escape intervalstyle=iso_8601"
    )
    odd = Database("postgres", f"{pg.url}?options=-c{'+-c'.join(settings.split())}", pg.folder, "sysadm")
    select = "select id, instant, wall, f, b, span from zoned"
    with odd.reader(select, year="instant") as reader:
        assert whole(reader, years=Years(2021, 2021)).equals(pg.read(select))
    assert odd.read("select id, instant::date as d from zoned", dialect="postgres")["d"][0] == date(2020, 12, 31)


def test_a_collation_that_ignores_case_hides_no_edit_and_doubles_no_row(pg, monkeypatch):
    monkeypatch.setattr(database_named("postgres").source_sql, "keys_a_query", 1)
    pg.run("""
        create collation sysadm.caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        create table sysadm.caseless (id text collate sysadm.caseless);
        insert into sysadm.caseless values ('a'), ('A')""")
    with pg.reader("select id from caseless") as reader:
        assert whole(reader)[ROW_HASH].n_unique() == 2
        assert ids(reader, keys=[("a",), ("A",)]) == ["A", "a"]


def test_one_snapshot_lasts_through_commits_and_a_failed_query(pg):
    table = pg.create({"id": "integer"}, [(0,), (1,)])
    with pg.reader(f"select id, 1 / id as inverse from {table}", dialect="postgres") as reader:
        assert reader.one_snapshot
        pg.run(f"delete from sysadm.{table}")
        with pytest.raises(SourceError, match="division by zero"):
            whole(reader)
        assert ids(reader, keys=[(1,)]) == [1]


def test_the_source_is_only_read(pg):
    pg.run("create sequence sysadm.counter")
    with pytest.raises(SourceError, match="read-only transaction"):
        pg.read("select nextval('sysadm.counter') as id", dialect="postgres")


def test_a_timeout_and_a_lost_connection_are_worth_another_try(pg):
    with pytest.raises(TransientError, match="timeout"):
        pg.read("select 1 as id from pg_sleep(60)", dialect="postgres", settings="timeout = 0.3")
    with pg.reader("select n as id from generate_series(1, 3) as n", dialect="postgres") as reader:
        pg.run("""select pg_terminate_backend(pid, 10000) from pg_stat_activity
            where application_name = 'marq' and datname = current_database()""")
        with pytest.raises(TransientError):
            whole(reader)


def test_refusals_are_sorted(pg):
    table = pg.create({"id": "integer"})
    pg.run("create role sources_outsider login; grant usage on schema sysadm to sources_outsider")

    def as_user(user):
        return Database("postgres", pg.url.replace("postgres@", f"{user}:s3cret-word@"), pg.folder, "sysadm")

    with pytest.raises(MissingTableError, match="not granted"):
        as_user("sources_outsider").read(f"select id from {table}")
    for database, select in ((as_user("nobody"), f"select id from {table}"), (pg, f"select typo.id from {table}")):
        with pytest.raises(SourceError) as raised:
            database.read(select, dialect="postgres")
        assert type(raised.value) is SourceError
        assert "s3cret" not in str(raised.value)


def test_partial_and_computed_indexes_are_no_keys(pg):
    pg.run("""
        create table sysadm.keyed (a int, b int, c int, d text, unique (c) include (d), primary key (b, a));
        create unique index on sysadm.keyed (a) where c > 0; create unique index on sysadm.keyed (lower(d))""")
    found = pg.source().catalogue("keyed")
    assert (found.unique_keys, found.indexed) == ([("b", "a"), ("c",)], {"a", "b", "c"})


def test_a_row_policy_is_told_only_to_a_login_that_it_limits(pg):
    table = pg.create({"id": "integer"}, [(n,) for n in range(1, 11)])
    pg.run(f"""
        create role policed login; create role exempt login bypassrls;
        create view sysadm.as_owner as select id from sysadm.{table};
        create view sysadm.as_reader with (security_invoker) as select id from sysadm.{table};
        grant usage on schema sysadm to policed, exempt;
        grant select on sysadm.{table}, sysadm.as_owner, sysadm.as_reader to policed, exempt;
        alter table sysadm.{table} enable row level security; create policy p on sysadm.{table} using (id <= 4)""")

    def seen(user, name, **header):
        database = Database("postgres", pg.url.replace("postgres@", f"{user}@"), pg.folder, "sysadm")
        with database.reader(f"select id from {name}", **header) as reader:
            return len(ids(reader)), [f"row policy on {table}" in warning for warning in reader.warnings]

    assert seen("policed", table) == seen("policed", "as_reader") == (4, [True])
    assert seen("policed", table, row_policy=True) == (4, [])
    assert seen("exempt", table) == seen("postgres", table) == seen("policed", "as_owner") == (10, [])


def test_money_is_an_amount_unless_text_is_asked_for(pg):
    amounts = [Decimal("1234.56"), Decimal(5), Decimal("-92233720368547758.08")]
    table = pg.create({"id": "integer", "pay": "decimal(38, 10)"}, enumerate(amounts))
    pg.run(f"alter table sysadm.{table} alter pay type money")
    for types in ({}, {"pay": "decimal(20, 3)"}):
        with pg.reader(f"select id, pay from {table}", key=["pay"], types=types) as reader:
            assert whole(reader)["pay"].to_list() == amounts
            assert ids(reader, keys=[(Decimal(5),)]) == [1]
    assert pg.read(f"select id, pay from {table}", types={"pay": "varchar"})["pay"][0] == "$1,234.56"


def test_a_number_that_no_decimal_holds_is_told_so(pg):
    with pg.reader("select 1 as id, 1 / 3::numeric(60, 50) as share", dialect="postgres") as reader:
        assert 'share = "double"' in whole(reader)[ERROR][0]


def test_bytes_that_are_no_text_in_an_sql_ascii_database_set_only_their_row_aside(pg, postgres):
    with psycopg.connect(pg.url, autocommit=True) as server:
        server.execute("create database unchecked encoding 'SQL_ASCII' locale 'C' template template0")
    with psycopg.connect(postgres.url("unchecked")) as connection:
        connection.execute(
            rb"create table t (id int, v text); insert into t values (1, E'Zo\xc3\xab'), (2, E'Jos\xe9'), (3, null)"
        )
    with Database("postgres", postgres.url("unchecked"), pg.folder).reader("select id, v from t") as reader:
        found = whole(reader)
        assert ids(reader, keys=[(1,)]) == [1]
    assert (found["v"].to_list(), found[ERROR].is_null().to_list()) == (["Zoë", None, None], [True, False, True])


@pytest.mark.slow
def test_a_run_prints_the_warning_of_a_row_policy(postgres, tmp_path, marq):
    url = postgres.new_database()
    site = Site(tmp_path, source=url)
    site.source("""create table t as select n as id, n::money as pay from generate_series(1, 10) as n;
        create role limited login; grant select on t to limited;
        alter table t enable row level security; create policy p on t using (id <= 4)""")
    site.sources["SRC"]["url"] = url.replace("postgres@", "limited@")
    site.stage("st.t", "select id, pay from t")
    status, out, err = marq(site, "run")
    assert (status, "A row policy on t applies" in " ".join((out + err).split())) == (0, True)
    assert site.value("select sum(pay) from st.t") == 10


def test_money_that_is_stored_as_text_stays_text(postgres, tmp_path):
    site = Site(tmp_path, source=postgres.new_database())
    site.source("create table t as select 1 as id, 1234.5::money as pay")
    site.stage("st.t", "select id, pay from t", types={"pay": "varchar"})  # as the first release staged it
    site.run()
    site.stage("st.t", "select id, pay from t")
    assert site.run().counts("st.t") == (0, 0, 0)
    assert site.value("select pay from st.t") == "$1,234.50"
