"""DuckDB's memory: staging makes do with part of `memory_limit` where it can."""

import pytest

from marq_assets.warehouses import duckdb_memory
from marq_assets.warehouses.base import WarehouseError

LIMIT = "select parse_formatted_bytes(current_setting('memory_limit')) >> 20"


@pytest.fixture
def small(embedded, monkeypatch):
    monkeypatch.setattr(duckdb_memory, "_THREAD_BYTES", 1)
    embedded.warehouse_settings = {"memory_limit": "128MiB"}
    return embedded


def long_texts(site, rows):
    site.source(f"create table t as select n as id, repeat(md5(n::text), 100000) as note from range({rows}) as r (n)")
    site.stage("st.t", "select id, note from t")
    return site


@pytest.mark.parametrize(("key", "spared"), [("", 32), ("primary key", 128)])
def test_a_quarter_is_used_unless_there_is_an_index_and_the_whole_comes_back(small, key, spared):
    small.edit(f"create table notes (id int {key})")
    with small.engine() as engine:
        warehouse = engine.warehouse
        assert warehouse.sparingly(lambda: warehouse.value(LIMIT)) == spared
        with pytest.raises(WarehouseError, match="absent"):
            warehouse.sparingly(lambda: warehouse.count("absent"))
        assert warehouse.value(LIMIT) == 128


def test_rows_too_wide_for_part_of_the_memory_get_all_of_it(small):
    assert long_texts(small, 12).run().counts("st.t") == (12, 0, 0)
    assert small.rows("select id, md5(note) from st.t order by id") == small.source("select id, md5(note) from t")


def test_rows_too_wide_for_all_of_it_name_the_setting(small):
    small.warehouse_settings = {"memory_limit": "24MiB"}
    assert "Raise `memory_limit`" in long_texts(small, 12).attempt().errors
    small.warehouse_settings = {}
    assert small.run().counts("st.t") == (12, 0, 0)
