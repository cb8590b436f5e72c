"""Each query, as written, runs on DuckDB. What marq renders from it must give the same columns and rows."""

import re

import pytest

from marq_assets.databases import DATABASES
from marq_assets.project.queries import parse_query
from marq_assets_tests.dialects.cases import COLUMNS, POSTGRES_ONLY, QUERIES, VALUES
from marq_assets_tests.dialects.engines import kinds, same_answers
from marq_assets_tests.dialects.rendering import render

# SQL Server has no infinity, and stops with an error. PostgreSQL reads a backslash in LIKE as an escape.
NOT_IMITATED = ("i / j as", "n / j as", "f / 0 as", "1 / 0 as", "12 / (i / 2) as", r"'%\_%'", "i::boolean")
# For Oracle, the formulas on dates and numbers. Its text, where '' is NULL, is beyond the imitation.
FOR_ORACLE = [
    f"select id, {value} as value from x.v"
    for value in VALUES
    if not re.search(r"\b[st]\b|'B'|/ [j0(]|concat|::time$|_sub.*date '", value)
]


@pytest.mark.parametrize("sql", QUERIES + POSTGRES_ONLY)
def test_postgres_and_duckdb(sql, engines):
    expected, found = same_answers(sql, engines, "postgres")
    assert kinds(found) == kinds(expected)
    expected, found = same_answers(sql, engines, "duckdb")
    assert found == expected


@pytest.mark.parametrize("sql", [sql for sql in QUERIES if not any(part in sql for part in NOT_IMITATED)])
def test_imitated_sql_server(sql, engines):
    same_answers(sql, engines, "tsql")


@pytest.mark.parametrize("sql", FOR_ORACLE)
def test_imitated_oracle(sql, engines):
    same_answers(sql, engines, "oracle")


def test_microsoft_parses_each_query_as_a_derived_table(scriptdom):
    for sql in QUERIES:
        rendered = render(parse_query(sql, "test"), "tsql", COLUMNS)
        nested = f"{rendered.ctes and 'WITH'} {rendered.ctes} SELECT * FROM ({rendered.body}) AS q"
        assert scriptdom(nested) == [], sql


def test_every_allowed_construct_has_a_case():
    tried = {type(node) for sql in QUERIES + POSTGRES_ONLY for node in parse_query(sql, "test").walk()}
    assert {construct for database in DATABASES for construct in database.dialect.constructs} - tried == set()
