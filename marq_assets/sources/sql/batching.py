"""Turns what a driver hands over into batches of bounded size."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow as pa

from marq_assets.project.types import Kind
from marq_assets.sources.sql.columns import QueryColumn

BATCH_BYTES = 16 * 2**20
_MOST_ROWS, _MOST_UNBOUNDED_ROWS = 20_000, 500
_CELL_BYTES = 40
_ARROW_HOLDS = {str, bytes, bool, int, float, date, time, datetime}


def rows_at_once(fields: Sequence[QueryColumn]) -> int:
    """For a driver that fetches by the count: as many rows as fill a batch at their declared width."""
    texts = [field.type.size for field in fields if field.type.kind in (Kind.TEXT, Kind.BINARY)]
    width = len(fields) * _CELL_BYTES + sum(filter(None, texts))
    return max(1, min(BATCH_BYTES // width, _MOST_UNBOUNDED_ROWS if None in texts else _MOST_ROWS))


def gathered(parts: Iterable[Any], fields: Sequence[QueryColumn]) -> Generator[pl.DataFrame]:
    """Small Arrow tables, joined until they fill a batch."""
    held: list[Any] = []
    size = 0
    for part in parts:
        part_size = part.get_total_buffer_size()
        if held and (size + part_size > BATCH_BYTES or part.schema != held[0].schema):
            yield _frame(held, fields)
            held, size = [], 0
        held.append(part)
        size += part_size
    if held:
        yield _frame(held, fields)


def from_rows(fetch_many: Callable[[int], Sequence[Any]], fields: Sequence[QueryColumn]) -> Iterator[pl.DataFrame]:
    """For drivers that give Python values only."""

    def parts() -> Iterator[Any]:
        while rows := fetch_many(rows_at_once(fields)):
            yield pa.table(list(map(_array, zip(*rows, strict=True))), names=[field.name for field in fields])

    return gathered(parts(), fields)


def _frame(parts: list[Any], fields: Sequence[QueryColumn]) -> pl.DataFrame:
    return pl.DataFrame(pa.concat_tables(parts).rename_columns([field.name for field in fields]).combine_chunks())


def _array(values: Sequence[object]) -> Any:
    """Values of mixed types travel as text, since Arrow would pass whole numbers through a float."""
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 and types <= _ARROW_HOLDS:
        with suppress(OverflowError):
            return pa.array(values)
    return pa.array(map(_text, values), pa.binary() if bytes in types else pa.string())


def _text(value: object) -> str | bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    return format(value, "f") if isinstance(value, Decimal) else str(value)
