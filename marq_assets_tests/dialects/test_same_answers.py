"""Each query, as written, runs on DuckDB. What marq renders from it must give the same columns and rows."""

import pytest

from marq_assets.dialects import render
from marq_assets.dialects.constructs import CONSTRUCTS
from marq_assets.project.queries import parse_query
from marq_assets_tests.dialects.cases import COLUMNS, POSTGRES_ONLY, QUERIES
from marq_assets_tests.dialects.engines import DuckDB, ImitatedSqlServer, Postgres, comparable

# SQL Server has no infinity, and stops with an error. PostgreSQL reads a backslash in LIKE as an escape.
NOT_IMITATED = ("i / j as", "n / j as", "f / 0 as", "1 / 0 as", "12 / (i / 2) as", r"'%\_%'", "i::boolean")


@pytest.fixture(scope="module")
def duck():
    return DuckDB()


@pytest.fixture(scope="module")
def real_postgres(postgres):
    engine = Postgres(postgres.new_database())
    with engine.connection:
        yield engine


@pytest.fixture(scope="module")
def imitation(postgres):
    engine = ImitatedSqlServer(postgres.new_database())
    with engine.connection:
        yield engine


def answers(sql, duck, engine, dialect):
    """Both engines' types, after their names and rows have been found equal."""
    query = parse_query(sql, "test")
    names, types, rows = duck.answer(sql)
    rendered = render(query, dialect, COLUMNS).sql
    their_names, their_types, their_rows = engine.answer(rendered)
    ordered = bool(query.args.get("order"))
    assert comparable(their_rows, ordered) == comparable(rows, ordered), rendered
    assert their_names == [name.lower() for name in names]
    return types, their_types


def kinds(types):
    return ["integer" if type_.is_integer else (type_.kind, type_.scale) for type_ in types]


@pytest.mark.parametrize("sql", QUERIES + POSTGRES_ONLY)
def test_postgres_and_duckdb(sql, duck, real_postgres):
    expected, found = answers(sql, duck, real_postgres, "postgres")
    assert kinds(found) == kinds(expected)
    expected, found = answers(sql, duck, duck, "duckdb")
    assert found == expected


@pytest.mark.parametrize("sql", [sql for sql in QUERIES if not any(part in sql for part in NOT_IMITATED)])
def test_imitated_sql_server(sql, duck, imitation):
    answers(sql, duck, imitation, "tsql")


def test_microsoft_parses_each_query_also_as_a_derived_table(scriptdom):
    for sql in QUERIES:
        rendered = render(parse_query(sql, "test"), "tsql", COLUMNS)
        nested = f"{rendered.ctes and 'WITH'} {rendered.ctes} SELECT * FROM ({rendered.body}) AS q"
        assert scriptdom(f"{rendered.sql}; {nested}") == [], sql


def test_every_allowed_construct_has_a_case():
    tried = {type(node) for sql in QUERIES + POSTGRES_ONLY for node in parse_query(sql, "test").walk()}
    assert {construct for allowed in CONSTRUCTS.values() for construct in allowed} - tried == set()
