"""SQL Server's indexes: what a key can hold, and how to make one again from the catalogue."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from marq_assets.databases.sqlserver.warehouse_sql import text_units
from marq_assets.project.types import Column, Kind
from marq_assets.warehouse.base import Row
from marq_assets.warehouse.syntax import quoted

_KEY_BYTES, _KEY_COLUMNS = 1700, 32
_WIDEST_FIXED = 17  # bytes, of a decimal(38)
# Those behind a constraint are left out: they are neither dropped nor disabled.
CATALOGUE = """
    select i.name, i.type_desc, i.is_unique, i.is_disabled, i.filter_definition,
        (select max(p.data_compression_desc) from sys.partitions as p
            where p.object_id = i.object_id and p.index_id = i.index_id),
        (select d.name from sys.filegroups as d where d.data_space_id = i.data_space_id),
        c.name, k.key_ordinal, k.is_descending_key, k.is_included_column
    from sys.indexes as i
    join sys.index_columns as k on k.object_id = i.object_id and k.index_id = i.index_id
    join sys.columns as c on c.object_id = k.object_id and c.column_id = k.column_id
    where i.object_id = object_id({table}) and i.type in (1, 2, 6)
        and i.is_primary_key = 0 and i.is_unique_constraint = 0 and i.is_hypothetical = 0
    order by i.index_id, k.key_ordinal, k.index_column_id"""


@dataclass(frozen=True)
class Index:
    name: str
    kind: str  # CLUSTERED, NONCLUSTERED or NONCLUSTERED COLUMNSTORE
    unique: bool
    disabled: bool
    condition: str | None
    compression: str | None
    filegroup: str | None
    key: dict[str, bool]  # whether each column descends
    included: list[str]

    @property
    def only_speeds_reads(self) -> bool:
        return self.kind == "NONCLUSTERED" and not self.unique and not self.disabled

    @property
    def storage(self) -> str:
        return f"with (data_compression = {self.compression})" if self.compression else ""

    def uses(self, column: str) -> bool:
        named = (name.lower() for name in (*self.key, *self.included))
        return column in named or f"[{column}]" in (self.condition or "").lower()

    def statements(self, table: str) -> Iterator[str]:
        key = ", ".join(quoted(name) + " desc" * descends for name, descends in self.key.items())
        included = ", ".join(map(quoted, self.included))
        parts = (
            f"create {'unique ' * self.unique}{self.kind} index {quoted(self.name)} on {table} ({key or included})",
            key and included and f"include ({included})",
            self.condition and f"where {self.condition}",
            self.storage,
            self.filegroup and f"on {quoted(self.filegroup)}",
        )
        yield " ".join(filter(None, parts))
        if self.disabled:
            yield f"alter index {quoted(self.name)} on {table} disable"


def indexes_from(catalogue: Iterable[Row]) -> Iterator[Index]:
    for (name, kind, unique, disabled, condition, compression, filegroup), rows in groupby(catalogue, lambda r: r[:7]):
        parts = [row[7:] for row in rows]
        key = {column: bool(descends) for column, place, descends, _ in parts if place}
        included = [column for column, _, _, is_included in parts if is_included]
        yield Index(name, kind, bool(unique), bool(disabled), condition, compression, filegroup, key, included)


def indexable(columns: Sequence[Column]) -> Sequence[Column]:
    """The first columns that always fit a key. A wider key is accepted, and then fails on the first long row."""
    room = _KEY_BYTES
    for place, column in enumerate(columns[:_KEY_COLUMNS]):
        if column.type.kind is Kind.TEXT:
            room -= 2 * (text_units(column.type) or _KEY_BYTES)
        else:
            room -= _KEY_BYTES + 1 if column.type.kind in (Kind.BINARY, Kind.NATIVE) else _WIDEST_FIXED
        if room < 0:
            return columns[:place]
    return columns[:_KEY_COLUMNS]
