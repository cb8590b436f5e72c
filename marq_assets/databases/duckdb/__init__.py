"""DuckDB, as a source and as the embedded warehouse."""

from marq_assets.databases.base import WarehouseDatabase
from marq_assets.databases.duckdb.dialect import DuckDbDialect
from marq_assets.databases.duckdb.samples import SAMPLES
from marq_assets.databases.duckdb.source_sql import DuckDbSourceSql
from marq_assets.databases.duckdb.warehouse_sql import DuckDbWarehouseSql
from marq_assets.sources.sql.session import Address, Session
from marq_assets.warehouse.base import Opening, Warehouse


class DuckDb(WarehouseDatabase):
    schemes = ("duckdb",)
    dialect = DuckDbDialect()
    source_sql = DuckDbSourceSql(dialect)
    samples = SAMPLES
    warehouse_sql = DuckDbWarehouseSql(dialect)
    example_url, icon, is_embedded = "duckdb:///", "duckdb", True

    def session(self, address: Address) -> Session:
        from marq_assets.databases.duckdb.session import DuckDbSession

        return DuckDbSession(address, self.source_sql)

    def warehouse(self, opening: Opening) -> Warehouse:
        from marq_assets.databases.duckdb.warehouse import DuckDbWarehouse

        return DuckDbWarehouse(self.warehouse_sql, opening)
