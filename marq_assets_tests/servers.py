"""SQL Server and Oracle for the `site` fixture: the stand-in for the first, and real ones where a URL is set."""

import os
from contextlib import closing
from importlib import import_module
from uuid import uuid4

import duckdb
import pytest
import sqlalchemy as sa
import sqlglot

from marq_assets_tests.harness import Site
from marq_assets_tests.postgres_server import skip_unless_ci
from marq_assets_tests.sources.databases import TYPES, Database

REAL = {"real_sql_server": "MARQ_TEST_MSSQL_URL", "real_oracle_source": "MARQ_TEST_ORACLE_URL"}
_SOURCE_TYPES = {"timestamp with time zone": sa.TIMESTAMP(timezone=True), "smallint": TYPES["integer"], **TYPES}


@pytest.fixture(scope="session")
def stand_in_template(postgres, scriptdom):
    try:
        module = import_module("marq_assets_tests.warehouses.stand_in")
    except ImportError:
        skip_unless_ci("unixODBC is not installed")
    module.Server.prepare(url := postgres.new_database())
    return module, sa.make_url(url).database


@pytest.fixture
def stand_in(stand_in_template, postgres, tmp_path, monkeypatch):
    """A site whose warehouse is marq's SQL Server class. Any batch that SQL Server would refuse fails the test."""
    module, template = stand_in_template
    name = f"stand_in_{uuid4().hex}"
    module.Server(postgres.url()).sql(f"create database {name} template {template}")
    site = Site(tmp_path, warehouse=module.URL)
    site.server, site.spelled = module.Server(postgres.url(name)), lambda sql: [f"{module.AS_WRITTEN} {sql}"]
    site.prelude = f"import {module.__name__} as m; m.pyodbc.connect = m.Server({site.server.url!r}).connect\n"
    monkeypatch.setattr("pyodbc.connect", site.server.connect)
    yield site
    assert site.server.faults == []


@pytest.fixture
def wire(stand_in, stand_in_template, monkeypatch):
    """The stand-in behind Microsoft's own ODBC driver, which reaches it over loopback."""
    from marq_assets_tests.warehouses.tds import TdsServer

    driver = os.environ.get("MARQ_TEST_MSSQL_DRIVER") or pytest.skip("MARQ_TEST_MSSQL_DRIVER is not set")
    monkeypatch.setattr("pyodbc.connect", stand_in_template[0].odbc_connect)
    with TdsServer(stand_in.server.connect, driver) as stand_in.tds:
        stand_in.warehouse_url, stand_in.prelude = stand_in.tds.url, ""
        yield stand_in
        stand_in.tds.shutdown()


@pytest.fixture
def real_sql_server(tmp_path):
    """A site with a database of its own, so the login must be allowed to create one."""
    url, name = sa.make_url(os.environ[REAL["real_sql_server"]]), f"marq_test_{uuid4().hex}"
    with sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as server:
        server.exec_driver_sql(f"create database {name}")
        server.exec_driver_sql(f"alter database {name} set read_committed_snapshot on")
        site = Site(tmp_path, warehouse=url.set(database=name).render_as_string(hide_password=False))
        site.spelled = lambda sql: sqlglot.transpile(sql, "duckdb", "tsql")
        yield site
        server.exec_driver_sql(f"alter database {name} set single_user with rollback immediate; drop database {name}")


class MirroredSite(Site):
    """A test's statements run on DuckDB, whose tables are then copied to the source that marq reads."""

    def __init__(self, root, url):
        super().__init__(root, source=url)
        self._server, self._copied = Database("", url, root), sa.MetaData()

    def source(self, statements, name="SRC"):
        if name != "SRC":
            return super().source(statements, name)
        with closing(duckdb.connect(self.root / "mirrored.duckdb")) as original:
            answer = original.execute("set TimeZone = 'UTC'").execute(statements).fetchall()
            self.clear()
            for (table,) in original.execute("show tables").fetchall():
                self._copy(table, original.table(table))
        return answer

    def _copy(self, name, rows):
        columns = (
            sa.Column(column, _source_type(type_)) for column, type_ in zip(rows.columns, rows.types, strict=True)
        )
        table = sa.Table(name, sa.MetaData(), *columns)
        with self._server.writing() as connection:
            table.create(connection)  # one that was there already is an error, and is never dropped
            table.to_metadata(self._copied)
            if values := [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]:
                connection.execute(table.insert(), values)

    def clear(self):
        with self._server.writing() as connection:
            self._copied.drop_all(connection)
        self._copied.clear()


def _source_type(type_):
    if type_.id == "decimal":
        return sa.Numeric(*(number for _, number in type_.children))
    return _SOURCE_TYPES.get(str(type_).lower()) or pytest.skip(f"Oracle has no type like {type_}")


@pytest.fixture
def real_oracle_source(tmp_path):
    site = MirroredSite(tmp_path, os.environ[REAL["real_oracle_source"]])
    yield site
    site.clear()
