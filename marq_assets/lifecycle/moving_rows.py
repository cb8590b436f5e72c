"""Copies one relation between warehouses of any engines, and proves the copy."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import polars as pl

from marq_assets.project.errors import TableError
from marq_assets.project.names import TableName
from marq_assets.project.types import MAX_DIGITS, TEXT, UNSCALED_NUMBER, Column, Kind, SqlType
from marq_assets.sources.frames import polars_schema
from marq_assets.sources.hashing import summable_hash
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import quoted, relation


@dataclass
class Digest:
    """A count of rows and a sum of their hashes, in which their order plays no part."""

    rows: int = 0
    total: int = 0

    def add(self, batch: pl.DataFrame, columns: Sequence[Column]) -> None:
        self.rows += len(batch)
        self.total = (self.total + int(summable_hash(batch, columns).sum())) % 2**64


def portable(old: Warehouse, names: Iterable[TableName], column: Column) -> Column:
    """The column in a type that every engine has. One that only its own engine knows becomes text."""
    if column.type.kind is Kind.NATIVE:
        return Column(column.name, TEXT)
    if column.type.kind is Kind.DECIMAL and column.type.size is None:
        return Column(column.name, _fitting_decimal(old, names, column))
    return Column(column.name, replace(column.type, spelling=""))


def copy_rows(old: Warehouse, new: Warehouse, name: TableName, columns: Sequence[Column]) -> int:
    """Into a table that `new` has, empty. Raises TableError unless it then holds the same rows."""
    sent, held, misfit = Digest(), Digest(), new.write.misfit(columns)

    def checked(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            for reason in () if misfit is None else batch.select(misfit).to_series().drop_nulls():
                raise TableError(f"{name} has a row that the new warehouse cannot hold: {reason}.")
            sent.add(batch, columns)
            yield batch

    with closing(batches := _batches(old, name, columns)):
        new.write.load(relation(name), columns, checked(batches))
    for batch in _batches(new, name, columns):
        held.add(batch, columns)
    if held != sent or sent.rows != old.count(relation(name)):
        raise TableError(
            f"The copy of {name} differs from it: {sent.rows:,} rows were sent, and {held.rows:,} are held."
        )
    new.write.refresh_statistics(relation(name))
    return held.rows


def _batches(warehouse: Warehouse, name: TableName, columns: Sequence[Column]) -> Generator[pl.DataFrame]:
    stored = {column.name.lower(): column for column in warehouse.catalogue.columns(name)}

    def value(column: Column) -> str:
        found = stored[column.name]
        is_plain = not found.type.spelling and found.type.kind is column.type.kind
        is_exact = is_plain and (column.type.kind is not Kind.DECIMAL or found.type == column.type)
        return quoted(found.name) if is_exact else warehouse.sql.cast(quoted(found.name), column.type)

    values = ", ".join(f"{value(column)} as {quoted(column.name)}" for column in columns)
    yield from warehouse.batches(f"select {values} from {relation(name)}", polars_schema(columns))


def _fitting_decimal(warehouse: Warehouse, names: Iterable[TableName], column: Column) -> SqlType:
    whole = scale = 0
    for name in names:
        query = f"select {warehouse.sql.cast(quoted(column.name), TEXT)} as v from {relation(name)}"
        for batch in warehouse.batches(query, {"v": pl.String()}):
            parts = batch["v"].str.extract_groups(r"^-?(\d*)(?:\.(\d*?)0*)?$").struct.unnest()
            if parts["1"].null_count() > batch["v"].null_count():  # NaN or Infinity
                return TEXT
            digits = parts.select(pl.all().str.len_bytes().max().fill_null(0)).row(0)
            whole, scale = max(whole, digits[0]), max(scale, digits[1])
    roomy = min(max(scale, UNSCALED_NUMBER.scale), MAX_DIGITS - whole)
    return SqlType(Kind.DECIMAL, MAX_DIGITS, roomy) if roomy >= scale else TEXT
