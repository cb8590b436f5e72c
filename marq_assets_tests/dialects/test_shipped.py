"""The table files that come with marq, on every engine."""

import io
from datetime import date

import duckdb
import psycopg
import pyarrow.csv
import pytest
from sqlglot import exp

from marq_assets.demo import university
from marq_assets.onboarding.new_project import create_project
from marq_assets.project.loader import load_project
from marq_assets.project.queries import literal, name_of, parse_condition, table_references
from marq_assets.project.tables import Model, StagedTable
from marq_assets.project.types import Column, SqlType
from marq_assets_tests.dialects.engines import comparable, postgres_type
from marq_assets_tests.dialects.rendering import refuse_unsupported, render

TODAY = date(date.today().year, 3, 15)
SOURCE = '[sources.ALL]\nurl = "duckdb:///unused.duckdb"\nserves = ["hcm", "campus", "fscm", "ifs"]\n'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("shipped")
    create_project(root, empty=False)
    with (root / "marq.toml").open("a") as settings:
        settings.write(SOURCE)
    project = load_project(root)
    assert not project.unserved
    return project


def warehouse_queries(table):
    return [table.query] * isinstance(table, Model) + [check.query for check in table.checks]


def test_every_file_renders_for_every_engine(project, scriptdom):
    for table in project.tables.values():
        queries = [(query, ("postgres", "tsql")) for query in warehouse_queries(table)]
        if isinstance(table, StagedTable):
            staged = table.query.where(parse_condition(table.where, "where")) if table.where else table.query
            queries.append((staged, ("postgres", "tsql", "oracle")))
        for query, dialects in queries:
            for dialect in dialects:
                refuse_unsupported(query, dialect, table.file)
                sql = render(query, dialect).sql
                assert dialect != "tsql" or scriptdom(sql) == [], table.file


def _stored(table, select):
    """The table's rows, with constants in the columns that a load would add."""

    def added(name):
        if name == "effective_from" and table.header.effective:
            return table.header.effective
        if name.startswith("effective_"):
            return "date '1900-01-01'"
        if name.endswith(("_at", "_loaded", "_created", "_modified")):
            return "null::timestamp"
        return "'A'" if name in ("stage_source", "modified_by_user") else "1"

    types = getattr(table.header, "types", {})
    own = {name: f'"{name}"::{types[name]}' if name in types else f'"{name}"' for name in table.selected}
    return (
        "select "
        + ", ".join(f'{own.get(name) or added(name)} as "{name}"' for name in table.columns)
        + f" from ({select})"
    )


@pytest.mark.slow
def test_every_model_and_check_gives_duckdbs_rows_on_postgres(project, postgres, scriptdom, tmp_path):
    university.found(tmp_path, employees=40, seed=1, day=TODAY)
    duck, columns, filled = duckdb.connect(), {}, 0
    for system, source in {"hcm": "univ", "campus": "campus", "fscm": "fscm", "ifs": "ifs"}.items():
        duck.execute(f"attach '{next(tmp_path.glob(f'{source}.duckdb'))}' as {system}_source (read_only)")

    def on_today(query):
        return query.transform(lambda node: literal(TODAY) if isinstance(node, exp.CurrentDate) else node)

    with psycopg.connect(postgres.new_database(), autocommit=True) as server:
        for name, table in project.tables.items():
            if isinstance(table, StagedTable):
                source = f"{table.header.source[0]}_source.sysadm"
                select = render(table.query, "duckdb", read=lambda t, source=source: f"{source}.{t.name}").sql
            elif isinstance(table, Model):
                select = on_today(table.query).sql("duckdb")
            else:
                continue
            try:
                duck.execute(f"create schema if not exists {name.schema}")
                duck.execute(f"create table {name} as {_stored(table, select)}")
            except duckdb.CatalogException:
                assert table.header.optional
                continue
            held = duck.sql(f"from {name}")
            columns[name] = [
                Column(c, SqlType.parse(str(t), "duckdb")) for c, t in zip(held.columns, held.types, strict=True)
            ]
            spelled = ", ".join(f'"{column.name}" {postgres_type(column.type)}' for column in columns[name])
            server.execute(f"create schema if not exists {name.schema}; create table {name} ({spelled})")
            pyarrow.csv.write_csv(held.to_arrow_table(), text := io.BytesIO())
            with server.cursor().copy(f"copy {name} from stdin (format csv, header)") as copy:
                copy.write(text.getvalue())
        server.execute("analyze")
        for table in project.tables.values():
            for query in map(on_today, warehouse_queries(table)):
                assert set(map(name_of, table_references(query))) <= columns.keys(), table.file
                expected = duck.sql(query.sql("duckdb")).fetchall()
                found = server.execute(render(query, "postgres", columns).sql).fetchall()
                assert comparable(found, False) == comparable(expected, False), table.file
                assert scriptdom(render(query, "tsql", columns).sql) == [], table.file
                filled += bool(expected)
    assert filled > 30
