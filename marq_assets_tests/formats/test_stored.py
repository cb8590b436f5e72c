"""What a release stored goes on loading. Each version_N.sql is a warehouse as that release left it: never edit one."""

from datetime import datetime
from pathlib import Path

import duckdb
import pytest

from marq_assets.audit.verify import verify
from marq_assets.state.schema import FORMAT_VERSION

FIRST, SECOND = datetime(2024, 6, 1, 21), datetime(2024, 6, 2, 21)


def describe_project(site):
    """On the first night site 1 was Old, and there was a payment 11."""
    site.source("""
        create table site (id integer, since date, name varchar);
        insert into site values (1, '2020-01-01', 'Mill'), (1, '2023-01-01', 'Yard');
        create table pay (id integer, site integer, paid date, amount varchar);
        insert into pay values (10, 1, '2021-05-01', '1.50'), (12, 1, '2023-05-01', '3.00'), (13, 1, null, 'bad')""")
    site.stage("st.site", "select id, since, name from site", key=["id", "since"])
    site.stage("st.pay", "select id, site, paid, amount from pay", year="paid", types={"amount": "decimal(6, 2)"})
    site.model("dm.dim_site", "select id, since, name from st.site", "dimension", key="id", effective="since")
    lookups = {"site_key": {"dimension": "dm.dim_site", "on": ["site"], "at": "paid"}}
    select = "select id, site, paid, amount from st.pay"
    site.model("dm.fact_pay", select, "fact", key="id", year="paid", slice="id", lookups=lookups)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_warehouse_opens_whole(embedded, version):
    site = embedded
    describe_project(site)
    with duckdb.connect(site.root / "warehouse.duckdb") as connection:
        connection.execute(Path(__file__).with_name(f"version_{version}.sql").read_text(encoding="utf-8"))
    site.now = SECOND

    for options in ({}, {"full": True}):
        night = site.run(**options)
        assert {night.counts(table) for table in night} == {(0, 0, 0)}
    assert site.rows("select name, psa_valid_from, psa_valid_to from st_psa.site order by since, psa_valid_from") == [
        ("Old", FIRST, SECOND),
        ("Mill", SECOND, None),
        ("Yard", FIRST, None),
    ]
    assert site.rows("select id, psa_deleted_at from st_psa.pay order by id") == [(10, None), (11, SECOND), (12, None)]
    assert site.value("select count(*) from etl.error_rows") == 1

    site.source("insert into site values (1, '2023-03-01', 'Dock')")
    site.run()
    assert site.rows("select id, site_key from dm.fact_pay order by id") == [(10, 1), (12, 3)]
    with site.engine(read_only=True) as engine:
        assert all(verdict.ok for verdict in verify(engine))
