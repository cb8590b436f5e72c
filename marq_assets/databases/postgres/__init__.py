"""PostgreSQL, as a source and as the warehouse."""

from marq_assets.databases.base import WarehouseDatabase
from marq_assets.databases.postgres.dialect import PostgresDialect
from marq_assets.databases.postgres.samples import SAMPLES
from marq_assets.databases.postgres.source_sql import PostgresSourceSql
from marq_assets.databases.postgres.warehouse_sql import PostgresWarehouseSql
from marq_assets.sources.sql.session import Address, Session
from marq_assets.warehouse.base import Opening, Warehouse


class Postgres(WarehouseDatabase):
    schemes = ("postgresql", "postgres")
    dialect = PostgresDialect()
    source_sql = PostgresSourceSql(dialect)
    samples = SAMPLES
    warehouse_sql = PostgresWarehouseSql(dialect)
    example_url, icon = "postgresql://", "postgres"

    def session(self, address: Address) -> Session:
        from marq_assets.databases.postgres.session import PostgresSession

        return PostgresSession(address, self.source_sql)

    def warehouse(self, opening: Opening) -> Warehouse:
        from marq_assets.databases.postgres.warehouse import PostgresWarehouse

        return PostgresWarehouse(self.warehouse_sql, opening)
