"""DuckDB's SQL, as a source."""

from marq_assets.project.types import Kind
from marq_assets.sources.sql.columns import QueryColumn
from marq_assets.sources.sql.syntax import SourceSql


class DuckDbSourceSql(SourceSql):
    def fetched(self, field: QueryColumn) -> str:
        return f"cast({field.sql} as varchar)" if field.loose else field.sql

    def compared(self, field: QueryColumn) -> str:
        if field.native == "timestamp_ns":  # a cast would round, where a read drops the last digits
            return f"make_timestamp(epoch_us({field.sql}))"
        if field.native == "time_ns":
            return f"cast(left(cast({field.sql} as varchar), 15) as time)"
        return self.fetched(field) if field.type.kind is Kind.TEXT else field.sql

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"
