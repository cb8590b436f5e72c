"""The shipped graph over the simulated university, with SQL Server's stand-in as the warehouse."""

import pytest

from marq_assets.demo import university
from marq_assets_tests.shipped.proofs import assert_same_contents
from marq_assets_tests.shipped.sites import FOUNDED, University


@pytest.mark.slow
def test_sql_server_takes_every_statement_and_holds_the_same_models_as_duckdb(stand_in, tmp_path):
    root = tmp_path / "university"
    university.found(root, employees=40, seed=1, day=FOUNDED)
    site = University(root, warehouse=stand_in.warehouse_url)
    site.tonight()
    for _ in range(2):
        university.play_night(root)
        site.tonight()
    embedded = University(root)
    embedded.tonight()
    assert_same_contents(site, embedded)
