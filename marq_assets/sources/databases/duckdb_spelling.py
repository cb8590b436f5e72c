"""DuckDB's SQL, as a source."""

from collections.abc import Sequence

from marq_assets.project.types import Kind
from marq_assets.sources.base import Buckets
from marq_assets.sources.databases.columns import Field
from marq_assets.sources.databases.spelling import Spelling


class DuckdbSpelling(Spelling):
    def fetched(self, field: Field) -> str:
        return f"cast({field.sql} as varchar)" if field.loose else field.sql

    def compared(self, field: Field) -> str:
        if field.native == "timestamp_ns":  # a cast would round, where a read drops the last digits
            return f"make_timestamp(epoch_us({field.sql}))"
        if field.native == "time_ns":
            return f"cast(left(cast({field.sql} as varchar), 15) as time)"
        return self.fetched(field) if field.type.kind is Kind.TEXT else field.sql

    def text(self, value: str) -> str:
        return super().text(value).replace("\0", "' || chr(0) || '")  # NUL would end the statement

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def can_hash(self, field: Field) -> bool:
        return True

    def hash(self, fields: Sequence[Field]) -> str:
        # `hash` is faster, but differs between DuckDB's versions.
        parts = ", '|', ".join(map(self._unambiguous, fields))
        return f"cast(md5_number_lower(concat({parts})) >> 4 as bigint)"

    def _unambiguous(self, field: Field) -> str:
        """concat leaves NULL out, so a value that can be empty or hold the separator has its length before it."""
        if field.type.kind not in (Kind.TEXT, Kind.BINARY):
            return field.sql
        text = f"cast({field.sql} as varchar)"
        return f"strlen({text}), ':', {text}"

    def in_buckets(self, bucket: str, buckets: Buckets) -> str:
        # One text is parsed far faster than as many literals.
        return f"{bucket} in (select unnest(cast('[{','.join(map(str, buckets.numbers))}]' as bigint[])))"
