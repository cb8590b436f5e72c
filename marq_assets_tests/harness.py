"""A project on disk with real sources and a real warehouse, run through the engine without Dagster."""

import textwrap
from collections import Counter
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from threading import get_ident

import duckdb
import psycopg

from marq_assets.engine import Engine, RunOptions, refuse_unportable, run_tables
from marq_assets.engine.engine import UNEXPECTED
from marq_assets.project.loader import load_project
from marq_assets.project.years import ALL_YEARS, Years

FIRST_NIGHT = datetime(2024, 6, 1, 21)


class Night(dict):
    """A run's results, by table name."""

    @property
    def errors(self):
        blocked = [f"{c.table} {c.name}: {c.finding.message}" for r in self.values() for c in r.checks if c.blocks]
        return "\n".join([*(result.error for result in self.values() if result.error), *blocked])

    def load(self, table):
        (load,) = self[table].loads
        return load

    def counts(self, table):
        """Inserted, updated and deleted, over all sources."""
        return tuple(sum(getattr(x, name) for x in self[table].loads) for name in ("inserted", "updated", "deleted"))

    def check(self, table, name):
        return next(check for check in self[table].checks if check.name == name)


class Site:
    """By default one DuckDB source, SRC, and a DuckDB warehouse. Each run is a day after the one before."""

    def __init__(self, root, warehouse="duckdb:///warehouse.duckdb", source="duckdb:///src.duckdb", first_year=2020):
        self.root, self.warehouse_url, self.first_year = root, warehouse, first_year
        self.sources = {"SRC": {"url": source, "serves": ["src"], "retries": 0}}
        self.settings = ""  # more TOML for marq.toml: plain settings first, then tables
        self.warehouse_settings = {}
        self.spelled = lambda sql: [sql]  # a test's own SQL, as statements for the warehouse
        self.prelude = ""  # Python that another process must run before it can reach the warehouse
        self.now = FIRST_NIGHT - timedelta(days=1)
        root.mkdir(parents=True, exist_ok=True)

    def write(self, table, header, select):
        path = self.root / "sql" / f"{table.replace('.', '/')}.sql"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"/*\n{textwrap.dedent(header)}\n*/\n{textwrap.dedent(select)}\n", encoding="utf-8")

    def stage(self, table, select, key="id", source="src", **fields):
        self.write(table, toml(kind="stage", source=source, key=key, **fields), select)

    def model(self, table, select, kind="table", **fields):
        self.write(table, toml(kind=kind, **fields), select)

    def source(self, statements, name="SRC"):
        """Run SQL at a source, and give the last statement's rows."""
        url = self.sources[name]["url"]
        if url.startswith("duckdb"):
            with _attached(self.root / url.removeprefix("duckdb:///")) as connection:
                return connection.execute(statements).fetchall()
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statements.encode())
            return cursor.fetchall() if cursor.description else []

    @property
    def project(self):
        sources = "".join(f"[sources.{name}]\n{toml(**fields)}\n" for name, fields in self.sources.items())
        warehouse = toml(url=self.warehouse_url, **self.warehouse_settings)
        settings = f"first_year = {self.first_year}\n{self.settings}\n[warehouse]\n{warehouse}\n{sources}"
        (self.root / "marq.toml").write_text(settings, encoding="utf-8")
        return refuse_unportable(load_project(self.root))

    @contextmanager
    def engine(self, **options):
        with Engine.open(self.project, **options) as engine:
            yield engine

    def attempt(self, *tables, years=None, now=None, sources=None, **options):
        """A run that may fail. `years` is a year or a pair."""
        self.now = now or self.now + timedelta(days=1)
        project = self.project
        first, last = (years, years) if isinstance(years, int) else years or (0, 0)
        span = Years.of_partitions(first, last, project.partitions(self.now)) if years else ALL_YEARS
        names = [project.table(name).name for name in tables] or None
        results = {
            r.table: r for r in run_tables(project, RunOptions(span, now=self.now, **options), names, sources=sources)
        }
        night = Night({str(name): results[name] for name in project.tables if name in results and results[name].loads})
        assert UNEXPECTED not in night.errors, night.errors
        return night

    def run(self, *tables, **options):
        night = self.attempt(*tables, **options)
        assert not night.errors, night.errors
        return night

    def rows(self, query):
        with self.engine() as engine:
            return engine.warehouse.rows(*self.spelled(query))

    def bag(self, query):
        return Counter(self.rows(query))

    def value(self, query):
        return self.rows(query)[0][0]

    def edit(self, statement):
        """Change the warehouse behind marq's back."""
        with self.engine() as engine:
            for spelled in self.spelled(statement):
                engine.warehouse.execute(spelled)


@cache
def _duckdb(_thread):
    """Starting DuckDB takes longer than most tests' statements."""
    return duckdb.connect().execute("set TimeZone = 'UTC'")


@contextmanager
def _attached(path):
    connection = _duckdb(get_ident()).execute(f"attach '{path}' as test_source; use test_source")
    try:
        yield connection
    finally:
        connection.execute("use memory; detach test_source")


def toml(**fields):
    return "\n".join(f"{name} = {_value(value)}" for name, value in fields.items() if value is not None)


def _value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(name)} = {_value(part)}" for name, part in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return str(value).lower()
