"""Projects that hold the shipped table files."""

import shutil
from contextlib import closing
from copy import deepcopy
from datetime import date, datetime, time

import duckdb
import psycopg

from marq_assets.demo import university
from marq_assets.demo.university import financials, ledger
from marq_assets.demo.university.campus import tables as campus
from marq_assets.demo.university.hcm import tables as hcm
from marq_assets.demo.university.payroll import tables as payroll
from marq_assets.project.shipped import SHIPPED_FOLDERS, shipped_root
from marq_assets_tests.harness import Site

FOUNDED = date(2025, 12, 30)  # the second night starts a month and a year
TABLES = {
    "hcm": (*hcm.TABLES, *payroll.TABLES),
    "campus": campus.TABLES,
    "fscm": financials.TABLES,
    "ifs": (ledger.POSTING, ledger.ACCOUNT, ledger.COMPANY),
}
# As Oracle's catalogue gives DATE, SMALLINT and a NUMBER without a scale.
ORACLE_TYPES = {"C": "varchar", "I": "decimal(38, 0)", "N": "decimal(38, 10)", "D": "timestamp", "T": "timestamp"}
_PROJECTS = {}


class Shipped(Site):
    def __init__(self, root, systems, first_year, payroll_start, warehouse="duckdb:///warehouse.duckdb"):
        """`systems` says what each source serves."""
        super().__init__(root, warehouse, first_year=first_year)
        for folder in SHIPPED_FOLDERS:
            shutil.copytree(shipped_root() / folder, root / folder, dirs_exist_ok=True)
        self.payroll_start = payroll_start
        self.settings = f"[vars]\npayroll_start = {payroll_start}\n"
        self.sources = {
            name: {"url": f"duckdb:///{name.lower()}.duckdb", "schema": "sysadm", "serves": serves, "retries": 0}
            for name, serves in systems.items()
        }

    @property
    def project(self):
        """Parsing every file takes a second or two, so it is done again only after a change."""
        files = tuple(path.read_bytes() for path in sorted((self.root / "sql").rglob("*.sql")))
        state = (self.root, self.settings, self.warehouse_url, str(self.sources), files)
        if state not in _PROJECTS:
            _PROJECTS[state] = super().project
        return _PROJECTS[state]

    def copy(self, root):
        """To change, where the original is shared between tests."""
        twin = deepcopy(self)
        twin.root = shutil.copytree(self.root, root, dirs_exist_ok=True)
        return twin

    def between(self, *staged, upto):
        """Some staged tables, and the models on the way from them to `upto`: a shorter night."""
        project = self.project
        goal = project.table(upto).name
        below = project.below(project.table(name).name for name in staged)
        return [*staged, *(str(name) for name in below if name == goal or name in project.above(goal))]

    def serving(self, system):
        return [name for name, source in self.sources.items() if system in source["serves"]]

    def read(self, source, table):
        """A whole source table, as dictionaries."""
        with closing(duckdb.connect(self.root / f"{source.lower()}.duckdb", read_only=True)) as connection:
            return connection.sql(f"from sysadm.{table}").to_arrow_table().to_pylist()


class University(Shipped):
    """Over the simulator, which must have been founded in `root`."""

    def __init__(self, root, **options):
        first_year, payroll_start = university.first_year(FOUNDED), university.payroll_start(FOUNDED)
        super().__init__(root, university.SOURCES, first_year, payroll_start, **options)

    def tonight(self, *tables, **options):
        return self.run(*tables, now=datetime.combine(university.current_day(self.root), time(21)), **options)


class UniversityOnPostgres(University):
    """Its warehouse and each of its sources are PostgreSQL databases. The sources copy the simulator's before a run."""

    def __init__(self, root, server):
        super().__init__(root, warehouse=server.new_database())
        for source in self.sources.values():
            source["url"] = server.new_database()

    def tonight(self, *tables, **options):
        for name, source in self.sources.items():
            simulated = closing(duckdb.connect(self.root / f"{name.lower()}.duckdb", read_only=True))
            with simulated as original, psycopg.connect(source["url"]) as copy:
                copy.execute("drop schema if exists sysadm cascade; create schema sysadm")
                for (table,) in original.execute("select table_name from duckdb_tables()").fetchall():
                    rows = original.sql(f"from sysadm.{table}")
                    columns = (f'"{column}" {type_}' for column, type_ in zip(rows.columns, rows.types, strict=True))
                    copy.execute(f"create table sysadm.{table} ({', '.join(columns)})")
                    with copy.cursor().copy(f"copy sysadm.{table} from stdin") as writer:
                        for row in rows.fetchall():
                            writer.write_row(row)
        return super().tonight(*tables, **options)


class HandMade(Shipped):
    """One source, SRC, that serves one system with empty tables of Oracle's types."""

    def __init__(self, root, system, **options):
        super().__init__(root, {"SRC": [system]}, 2023, date(2023, 7, 1), **options)
        statements = ["create schema sysadm"]
        for table in TABLES[system]:
            columns = (f'"{c}" {ORACLE_TYPES[kind[0]]} default {table.empty(c)}' for c, kind in table.columns.items())
            statements.append(f"create table sysadm.{table.name} ({', '.join(columns)})")
        self.source("; ".join(statements))

    def fill(self, table, text, **constants):
        """`text` has a line of column names, then rows. A dot leaves the default, and NULL is NULL."""
        names, *rows = (line.split() for line in text.strip().splitlines())
        spelled = {".": "default", "NULL": "null"}
        rows = (", ".join(spelled.get(cell, f"'{cell}'") for cell in (*row, *constants.values())) for row in rows)
        self.source(f"insert into sysadm.{table} ({', '.join([*names, *constants])}) values ({'), ('.join(rows)})")
