"""SQL Server, as a source and as the warehouse."""

from marq_assets.databases.base import Database, WarehouseDatabase
from marq_assets.databases.generic import Generic
from marq_assets.databases.sqlserver.dialect import SqlServerDialect
from marq_assets.databases.sqlserver.samples import SAMPLES
from marq_assets.databases.sqlserver.source_sql import SqlServerSourceSql
from marq_assets.databases.sqlserver.warehouse_sql import SqlServerWarehouseSql
from marq_assets.sources.sql.session import Address, Session
from marq_assets.warehouse.base import Opening, Warehouse


class SqlServer(WarehouseDatabase):
    schemes = ("mssql",)
    dialect = SqlServerDialect()
    source_sql = SqlServerSourceSql(dialect)
    samples = SAMPLES
    warehouse_sql = SqlServerWarehouseSql(dialect)
    example_url, icon = "mssql+pyodbc://", "sqlserver"

    def reached_by(self, driver: str) -> Database:
        return self if driver in ("", "pyodbc") else Generic(self.source_sql)

    def session(self, address: Address) -> Session:
        from marq_assets.databases.sqlserver.session import SqlServerSession

        return SqlServerSession(address, self.source_sql)

    def warehouse(self, opening: Opening) -> Warehouse:
        from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse

        return SqlServerWarehouse(self.warehouse_sql, opening)
