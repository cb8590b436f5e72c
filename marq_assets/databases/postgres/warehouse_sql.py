"""PostgreSQL's spelling of marq's own statements."""

from collections.abc import Sequence

from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import WarehouseSql, quoted

_LONGEST_NAME = 63
_TYPES = {Kind.TEXT: "text", Kind.DOUBLE: "double precision", Kind.BINARY: "bytea"}
_ANY_VALUE = {"varchar": "''", "calendar": "'2000-01-01'", "timestamptz": "'2000-01-01'", "time": "'00:00'"}


class PostgresWarehouseSql(WarehouseSql):
    def type(self, type_: SqlType) -> str:
        return _TYPES.get(type_.kind) or str(type_)

    def definition(self, column: Column) -> str:
        if len(column.name.encode()) > _LONGEST_NAME:
            raise WarehouseError(f"PostgreSQL would cut the name `{column.name}` to 63 bytes. Shorten it with AS.")
        return super().definition(column) + _collation(column.type)

    def as_stored(self, value: str, type_: SqlType) -> str:
        return self.cast(value, type_) + _collation(type_)

    def exact(self, value: str, type_: SqlType) -> list[str]:
        """To PostgreSQL, -0.0 equals 0.0, and 1.0 equals 1.00. Json has no equality."""
        if type_.family == "float":
            return [value, f"({value} = 0 and atan2({value}, -1) < 0)"]
        if type_ == SqlType(Kind.DECIMAL):
            return [value, f"scale({value})"]
        return [f"cast({value} as text)" if type_.kind is Kind.NATIVE else value]

    def equal(self, left: str, right: str, type_: SqlType, *, nullable: bool, exact: bool) -> str:
        """A join on IS NOT DISTINCT FROM is a nested loop."""
        finer = []
        if exact:
            (left, *lefts), (right, *rights) = self.exact(left, type_), self.exact(right, type_)
            finer = [f"{one} is not distinct from {other}" for one, other in zip(lefts, rights, strict=True)]
        if not nullable:
            return " and ".join([f"{left} = {right}", *finer])
        if type_.kind is Kind.NATIVE and not exact:
            return f"{left} is not distinct from {right}"
        stand_in = _ANY_VALUE.get(type_.family, "'0'")
        equal = f"coalesce({left}, {stand_in}) = coalesce({right}, {stand_in})"
        return " and ".join([equal, f"({left} is null) = ({right} is null)", *finer])

    def json_object(self, columns: Sequence[Column], alias: str) -> str:
        values = ", ".join(quoted(column.name, alias) for column in columns)
        return f"(select cast(row_to_json(sys_key) as text) from (select {values}) as sys_key)"


def _collation(type_: SqlType) -> str:
    return ' collate "C"' if type_.kind is Kind.TEXT else ""
