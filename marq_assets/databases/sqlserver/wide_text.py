"""From UTF-16, which SQL Server does not check, to text."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa


def decoded(values: pl.Series) -> pl.Series:
    """If a value is no text, the column goes on as bytes of UTF-8, so that only that value's row is set aside."""
    with suppress(UnicodeDecodeError, pa.ArrowInvalid, ValueError):
        return pl.Series(values.name, _all_at_once(values.rechunk().to_arrow().cast(pa.large_binary())))
    return pl.Series(values.name, [None if value is None else _as_utf8(value) for value in values], pl.Binary)


def _all_at_once(values: Any) -> Any:
    present, offsets, data = values.buffers()
    offsets = np.frombuffer(offsets, np.int64)[: values.offset + len(values) + 1]
    data = memoryview(data or b"")[: offsets[-1]]
    if (offsets % 2).any():
        raise ValueError("half a unit")
    text, units = str(data, "utf-16-le").encode(), np.frombuffer(data, "<u2")
    starts = offsets // 2
    if len(text) != len(units):
        is_surrogate = (units & 0xF800) == 0xD800  # the two of a pair take four bytes
        widths = 1 + (units >= 0x80).astype(np.int64) + ((units >= 0x800) & ~is_surrogate)
        starts = np.concatenate([[0], widths.cumsum()])[starts]
    buffers = [present, pa.py_buffer(starts), pa.py_buffer(text)]
    array = pa.Array.from_buffers(pa.large_string(), len(values), buffers, offset=values.offset)
    array.validate(full=True)  # the halves of a pair may lie in two values
    return array


def _as_utf8(value: bytes) -> bytes:
    if len(value) % 2:
        return b"\xff" + value
    return value.decode("utf-16-le", "surrogatepass").encode("utf-8", "surrogatepass")
