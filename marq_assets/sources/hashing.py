"""A hash of a row's values, the same for every source and warehouse: `sys_hash_id`, and an embedded source's sums.

It is built from XXH3, SHA-256 and integer arithmetic alone, so no library's version can change it. A NULL adds
nothing and each column is salted by its name, so neither the order of columns nor an empty new one changes it.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import polars as pl
import polars_hash as plh

from marq_assets.project.types import Column, Kind

_WORD_DIGITS = 18


def row_hash(rows: pl.DataFrame, columns: Sequence[Column]) -> pl.Series:
    # By place, since polars takes some names for patterns.
    values = pl.DataFrame([rows[column.name].alias(str(place)) for place, column in enumerate(columns)])
    return values.lazy().select(_total(tuple(columns))).collect(engine="in-memory").to_series()


def summable_hash(rows: pl.DataFrame, columns: Sequence[Column]) -> pl.Series:
    """Mixed once more, or values that swap rows would cancel in a sum of hashes."""
    word = row_hash(rows, columns).reinterpret(dtype=pl.UInt64).to_frame()
    return word.select(_mixed(pl.first(), "row").reinterpret(dtype=pl.Int64)).to_series()


@lru_cache
def _total(columns: tuple[Column, ...]) -> pl.Expr:
    terms = [
        _mixed(word, f"{column.name}/{column.type.scale}/{part}")
        for place, column in enumerate(columns)
        for part, word in enumerate(_words(str(place), column))
    ]
    return pl.sum_horizontal(terms, ignore_nulls=True).reinterpret(dtype=pl.Int64)


def _words(name: str, column: Column) -> list[pl.Expr]:
    """The value as 64-bit words."""
    kind = column.type.kind
    if kind in (Kind.TEXT, Kind.BINARY):
        return [plh.col(name).nchash.xxh3_64()]
    if kind in (Kind.REAL, Kind.DOUBLE):
        return [pl.col(name).cast(pl.Float64).fill_nan(float("nan")).reinterpret(dtype=pl.UInt64)]
    whole = pl.col(name).to_physical()
    wide = kind is Kind.DECIMAL and (column.type.size or 0) > _WORD_DIGITS
    parts = [whole, whole // pl.lit(1 << 64, pl.Int128)] if wide else [whole]
    return [part.cast(pl.UInt64, wrap_numerical=True) for part in parts]


def _mixed(word: pl.Expr, label: str) -> pl.Expr:
    digest = hashlib.sha256(label.encode()).digest()
    salt, first, second = (pl.lit(int.from_bytes(digest[i : i + 8], "big") | 1, pl.UInt64) for i in (0, 8, 16))
    spread = (word ^ salt) * first
    return (spread ^ (spread // pl.lit(1 << 32, pl.UInt64))) * second
