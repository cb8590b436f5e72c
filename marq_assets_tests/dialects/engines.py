"""Engines that hold the tables of `cases`, and the comparison of their answers."""

import re
from datetime import date, datetime
from decimal import Decimal

import duckdb
import psycopg
from sqlglot import tokenize

from marq_assets.project.queries import parse_query
from marq_assets.project.types import Kind, SqlType
from marq_assets_tests.dialects.cases import COLUMNS, TABLES
from marq_assets_tests.dialects.rendering import render


def _fill(connection, spell):
    connection.execute("create schema x")
    for name, columns in COLUMNS.items():
        connection.execute(f"create table {name} ({', '.join(f'{c.name} {spell(c.type)}' for c in columns)})")
        connection.execute(f"insert into {name} values {TABLES[name.table][1]}")


def postgres_type(type_):
    return {Kind.DOUBLE: "float8", Kind.TEXT: f'{type_} collate "C"'}.get(type_.kind, str(type_))


class DuckDB:
    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1})
        _fill(self.connection, str)

    def answer(self, sql):
        result = self.connection.sql(sql)
        types = (str(type_).replace('"NULL"', "integer") for type_ in result.types)
        return result.columns, [SqlType.parse(type_, "duckdb") for type_ in types], result.fetchall()


class Postgres:
    def __init__(self, url):
        self.connection = psycopg.connect(url, autocommit=True)
        _fill(self.connection, postgres_type)

    def answer(self, sql):
        result = self.connection.execute(sql)
        columns = result.description
        return (
            [c.name for c in columns],
            [SqlType.parse(c.type_display, "postgres") for c in columns],
            result.fetchall(),
        )


class Imitation(Postgres):
    """PostgreSQL with another engine's functions, as its maker documents them.

    It shows that marq's formulas are right if those functions are. It keeps PostgreSQL's rules for types and text.
    """

    def __init__(self, url):
        super().__init__(url)
        self.connection.execute("alter table x.v alter b type smallint using b::int")
        for signature, result, body in self.FUNCTIONS:
            value = body if result == "text" else f"({body})::{result}"
            self.connection.execute(f"create function {signature} returns {result} language sql as $$select {value}$$")

    def translated(self, sql):
        for pattern, replacement in self.SPELLINGS:
            sql = re.sub(pattern, replacement, sql)
        return sql

    def answer(self, sql):
        return super().answer(self.translated(sql))


class ImitatedOracle(Imitation):
    FUNCTIONS = (
        ("trunc_(a numeric)", "numeric", "trunc(a)"),
        ("trunc_(a float8)", "float8", "trunc(a)"),
        ("trunc_(a timestamp)", "date", "a"),
        ("trunc_(a date)", "date", "a"),
        (
            "trunc_(a timestamp, u text)",
            "timestamp",
            """date_trunc('{"YYYY": "year", "Q": "quarter", "MM": "month", "IW": "week", "DD": "day", "HH24": "hour",
               "MI": "minute"}'::json ->> u, a)""",
        ),
        ("last_day(a timestamp)", "timestamp", "date_trunc('month', a) + interval '1 month -1 day' + (a - a::date)"),
        (
            "add_months(a timestamp, n numeric)",
            "date",
            "case when a = last_day(a) then last_day(a + n * interval '1 month') else a + n * interval '1 month' end",
        ),
        ("numtodsinterval(n numeric, u text)", "interval", "n * ('1 ' || u)::interval"),
        ("to_number(a text)", "numeric", "a"),
        ("to_char(a anyelement)", "text", "a::text"),
        ("instr(a text, b text)", "int", "strpos(a, b)"),
        (
            "substr_(a text, at numeric, n numeric default 99)",
            "text",
            "substr(a, at::int, case when n < 0 then 0 else n end::int)",
        ),
        ("remainder(a float8, b int)", "float8", "a - round(a / b) * b"),
    )
    SPELLINGS = (
        (r'"\w+"', lambda name: name[0].lower()),
        (r"\bNUMBER\(10\)", "INTEGER"),
        (r"\bNUMBER\(", "NUMERIC("),
        (r"\bBINARY_DOUBLE\b", "FLOAT8"),
        (r"\bBINARY_FLOAT\b", "FLOAT4"),
        (r"\b(TRUNC|SUBSTR)\(", r"\1_("),
        (r" - (TRUNC_\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*, 'MM'\))", r" - \1::date"),
        (
            r"(TO_TIMESTAMP\('[^']*'), '[^']*'\)",
            lambda call: call[1].replace("TO_TIMESTAMP", "CAST") + " AS TIMESTAMP)",
        ),
        (r"\bORDER BY NULL\b", "ORDER BY (SELECT NULL)"),
        (r"\bMINUS\b", "EXCEPT"),
        (r" FROM DUAL\b", ""),
        (r"\(SYSDATE\)", "(LOCALTIMESTAMP)"),
    )


class ImitatedSqlServer(Imitation):
    FUNCTIONS = (
        ("plus(a text, b text)", "text", "a || b"),
        ("len(a text)", "int", "length(rtrim(a, ' '))"),
        ("datalength(a text)", "int", "2 * length(a)"),
        ("charindex(a text, b text)", "int", "case when a = '' then 0 * length(b) else strpos(b, a) end"),
        ("replicate(a text, n int)", "text", "repeat(a, n)"),
        ("stuff(a text, at int, n int, b text)", "text", "overlay(a placing b from at for n)"),
        ("substring_(a text, at bigint, n bigint)", "text", "substr(a, at::int, n::int)"),
        ("left_(a text, n bigint)", "text", "substr(a, 1, n::int)"),
        ("right_(a text, n bigint)", "text", "reverse(substr(reverse(a), 1, n::int))"),
        ("upper_(a text)", "text", """upper(replace(a, 'ß', 'ẞ') collate "und-x-icu")"""),
        ("lower_(a text)", "text", """lower(replace(a, '\u0130', 'i') collate "und-x-icu")"""),
        ("round(a float8, n int)", "float8", "round(a::text::numeric, n)"),
        ("round(a float8, n int, cut int)", "float8", "trunc(a::text::numeric, n)"),
        ("convert_(a date, style int)", "text", "to_char(a, 'YYYY-MM-DD')"),
        ("convert_(a timestamp, style int)", "text", "to_char(a, 'YYYY-MM-DD HH24:MI:SS.US')"),
        ("sysdatetime()", "timestamp", "localtimestamp"),
        ("eomonth(a timestamp)", "date", "date_trunc('month', a) + interval '1 month' - interval '1 day'"),
        ("datefromparts(y bigint, m bigint, d bigint)", "date", "make_date(y::int, m::int, d::int)"),
        (
            "datepart(u text, a timestamp)",
            "int",
            "floor(date_part(replace(replace(u, 'dayofyear', 'doy'), 'iso_', ''), a))",
        ),
        ("dateadd(u text, n bigint, a date)", "date", "a + n::int"),
        (
            "dateadd(u text, n bigint, a timestamp)",
            "timestamp",
            "a + n * replace('1 ' || u, '1 quarter', '3 month')::interval",
        ),
        (
            "datediff(u text, a timestamp, b timestamp)",
            "int",
            """case when u in ('year', 'quarter', 'month')
               then (date_part('year', age(date_trunc(u, b), date_trunc(u, a))) * 12
                   + date_part('month', age(date_trunc(u, b), date_trunc(u, a))))
                   / case u when 'year' then 12 when 'quarter' then 3 else 1 end
               else date_part('epoch', date_trunc(u, b) - date_trunc(u, a)) / date_part('epoch', ('1 ' || u)::interval)
               end""",
        ),
    )
    SPELLINGS = (
        (r"\bN'", "'"),
        (r"COLLATE Latin1_General_100_BIN2", '::text COLLATE "C"'),
        (r"\bDATETIME2\b", "TIMESTAMP"),
        (r"AS NVARCHAR\(\w+\)\)", "AS TEXT)"),
        (r"\bBIT\)", "SMALLINT)"),
        (r"\bCOUNT_BIG\(", "COUNT("),
        (r"\bLOG\(", "LN("),
        (r"\b(STDEV|VAR)(P?)\(", lambda call: f"{call[1].replace('DEV', 'DDEV')}_{'POP' if call[2] else 'SAMP'}("),
        (r"\bCONVERT\(NVARCHAR\(\w+\), ", "CONVERT_("),
        (r"\b(SUBSTRING|LEFT|RIGHT|UPPER|LOWER)\(", r"\1_("),
        (r"\b(DATEADD|DATEDIFF|DATEPART)\((\w+),", r"\1('\2',"),
        (r"LIKE REPLACE\((.*?), '\[', '\[\[]'\)", r"LIKE \1 ESCAPE ''"),
        (r"\) WITHIN GROUP \(", " "),
        (r"SELECT TOP \(0\) (.*)", r"SELECT \1 LIMIT 0"),
        (r"TOP \((.*?)\) ROW_NUMBER.*?digit_8 \(n\)", r"generate_series(0, \1 - 1)::bigint AS n"),
    )

    def __init__(self, url):
        super().__init__(url)
        self.connection.execute("create operator + (leftarg = text, rightarg = text, function = plus)")

    def translated(self, sql):
        return _with_nulls_lowest(re.sub("^WITH ", "WITH RECURSIVE ", super().translated(sql)))


def _with_nulls_lowest(sql):
    depth, sorting, ends, previous = 0, [], [], ""
    for token in tokenize(f"({sql})", "postgres"):
        word = token.token_type.name
        if sorting and sorting[-1] == depth and word in ("COMMA", "R_PAREN", "ROWS", "RANGE", "OFFSET"):
            ends.append((token.start - 1, " NULLS LAST " if previous == "DESC" else " NULLS FIRST "))
            sorting = sorting if word == "COMMA" else sorting[:-1]
        depth += (word == "L_PAREN") - (word == "R_PAREN")
        sorting, previous = sorting + [depth] * (word == "ORDER_BY"), word
    for position, words in reversed(ends):
        sql = sql[:position] + words + sql[position:]
    return sql


def comparable(rows, ordered):
    """Doubles may differ in their last digits, and NaN must equal itself."""

    def value(cell):
        if isinstance(cell, datetime | date):
            return cell.isoformat().removesuffix("T00:00:00")
        if isinstance(cell, float):
            return f"{cell + 0.0:.13g}"
        return Decimal(cell).normalize() + 0 if isinstance(cell, int | Decimal) else cell

    rows = [tuple(map(value, row)) for row in rows]
    return rows if ordered else sorted(rows, key=repr)


def same_answers(sql, engines, dialect):
    """DuckDB's types and the engine's, after their column names and rows have been found equal."""
    query = parse_query(sql, "test")
    names, types, rows = engines["duckdb"].answer(sql)
    rendered = render(query, dialect, COLUMNS).sql
    their_names, their_types, their_rows = engines[dialect].answer(rendered)
    ordered = bool(query.args.get("order"))
    assert comparable(their_rows, ordered) == comparable(rows, ordered), f"{sql} became {rendered}"
    assert their_names == [name.lower() for name in names]
    return types, their_types


def kinds(types):
    return ["integer" if type_.is_integer else (type_.kind, type_.scale) for type_ in types]
