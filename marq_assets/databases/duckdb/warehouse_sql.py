"""DuckDB's spelling of marq's own statements."""

from marq_assets.project.types import TIMESTAMP, Kind, SqlType
from marq_assets.warehouse.syntax import WarehouseSql


class DuckDbWarehouseSql(WarehouseSql):
    def type(self, type_: SqlType) -> str:
        return "varchar" if type_.kind is Kind.TEXT else str(type_)  # DuckDB keeps no length

    def as_stored(self, value: str, type_: SqlType) -> str:
        """A cast keeps a collation."""
        return self.cast(value, type_) + (' collate "binary"' if type_.kind is Kind.TEXT else "")

    def exact(self, value: str, type_: SqlType) -> list[str]:
        """To DuckDB, a month equals 30 days, and -0.0 equals 0.0."""
        if type_.family == "float":
            return [value, f"({value} = 0 and signbit({value}))"]
        return [value, f"cast({value} as varchar)"] if type_.kind is Kind.NATIVE else [value]

    def year_of(self, value: str, type_: SqlType) -> str:
        """Grouping by the year of a time in nanoseconds fails."""
        return super().year_of(self.cast(value, TIMESTAMP) if type_.spelling else value, type_)
