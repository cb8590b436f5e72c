"""The shipped graph over the simulated university, on servers. It must hold what DuckDB holds."""

import io
from contextlib import closing

import duckdb
import psycopg
import pyarrow.csv
import pytest

from marq_assets.audit.diff import diff
from marq_assets.audit.freeze import freeze
from marq_assets.audit.verify import verify
from marq_assets.demo import university
from marq_assets.privacy.forget import forget
from marq_assets.privacy.search import Person
from marq_assets_tests.shipped.proofs import assert_same_contents
from marq_assets_tests.shipped.sites import FOUNDED, University

pytestmark = pytest.mark.slow


@pytest.fixture
def root(tmp_path):
    university.found(tmp_path / "university", employees=40, seed=1, day=FOUNDED)
    return tmp_path / "university"


def assert_as_on_duckdb(site):
    embedded = University(site.root)
    embedded.tonight()
    assert_same_contents(site, embedded)


def test_sql_server_takes_every_statement_of_loading_proving_and_forgetting(stand_in, root):
    site = University(root, warehouse=stand_in.warehouse_url)
    site.tonight()
    university.play_night(root)
    file = root / "sql/ps/ps_location_tbl.sql"
    file.write_text(file.read_text().replace("\nselect\n", "\nselect\n    lower(city) as town,\n"))
    assert "`town` was added" in site.tonight()["ps.ps_location_tbl"].loads[0].message
    assert_as_on_duckdb(site)
    emplid = site.value("select min(emplid) from dm.fact_payroll")
    with site.engine() as engine:
        assert [verdict for verdict in verify(engine) if not verdict.ok] == []
        freeze(engine, "census", site.now)
        assert diff(engine.warehouse, "dm.w_wrkfc_evt_month_f", "census_dm.w_wrkfc_evt_month_f").is_same
        assert forget(engine, Person("emplid", emplid), act=True).errors == []
    for table in ("ps_psa.ps_job", "dm.fact_payroll", "census_dm.fact_payroll"):
        assert site.value(f"select count(*) from {table} where emplid = '{emplid}'") == 0


def copy_to_postgres(path, url):
    with closing(duckdb.connect(path, read_only=True)) as original, psycopg.connect(url) as server:
        server.execute("drop schema if exists sysadm cascade; create schema sysadm")
        for (table,) in original.execute("use sysadm; show tables").fetchall():
            rows = original.table(table)
            columns = (f'"{name.lower()}" {type_}' for name, type_ in zip(rows.columns, rows.types, strict=True))
            server.execute(f"create table sysadm.{table} ({', '.join(columns)})")
            pyarrow.csv.write_csv(rows.to_arrow_table(), text := io.BytesIO())
            with server.cursor().copy(f"copy sysadm.{table} from stdin (format csv, header)") as copy:
                copy.write(text.getvalue())


def test_postgres_as_every_source_and_the_warehouse(postgres, root):
    site = University(root, warehouse=postgres.new_database())
    for source in site.sources.values():
        source["url"] = postgres.new_database()
    for _ in range(2):
        university.play_night(root)
        for name, source in site.sources.items():
            copy_to_postgres(root / f"{name.lower()}.duckdb", source["url"])
        night = site.tonight()
    assert {load.method for load in night["ps.ps_job"].loads} == {"checksum"}
    assert_as_on_duckdb(site)
