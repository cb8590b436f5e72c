"""DuckDB's spelling of marq's own statements."""

from marq_assets.project.types import Kind, SqlType
from marq_assets.warehouse.syntax import WarehouseSql


class DuckDbWarehouseSql(WarehouseSql):
    def type(self, type_: SqlType) -> str:
        return "varchar" if type_.kind is Kind.TEXT else str(type_)  # DuckDB keeps no length
