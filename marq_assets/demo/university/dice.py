"""Chance as a function of a row's key, so that a row is the same whichever batch or night makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from zlib import crc32

import polars as pl
import polars_hash


def days(count: pl.Expr | int) -> pl.Expr:
    return pl.duration(days=count)


def padded(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)


def either(condition: pl.Expr, yes: str, no: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(yes)).otherwise(pl.lit(no))


def nth(values: Sequence[Any], index: pl.Expr) -> pl.Expr:
    return pl.lit(pl.Series(values)).gather(index)


@dataclass(frozen=True)
class Dice:
    salt: str
    keys: tuple[str, ...]

    def on(self, *keys: str) -> "Dice":
        return Dice(self.salt, keys)

    def roll(self, name: str) -> pl.Expr:
        """Uniform from 0 up to 1. xxHash, unlike polars' own hash, is the same in every release."""
        key = polars_hash.concat_str(self.keys, separator="/")
        hashed: pl.Expr = key.nchash.xxhash64(seed=crc32(f"{self.salt}/{name}".encode()))
        return (hashed % 2**32) / 2**32

    def chance(self, name: str, share: float | pl.Expr) -> pl.Expr:
        return self.roll(name) < share

    def between(self, name: str, low: int, high: int | pl.Expr) -> pl.Expr:
        return (self.roll(name) * (high - low + 1)).cast(pl.Int64) + low

    def pick(self, name: str, values: Sequence[Any]) -> pl.Expr:
        return nth(values, self.between(name, 0, len(values) - 1))

    def weighted(self, name: str, weights: Mapping[Any, float]) -> pl.Expr:
        bounds = list(accumulate(map(float, weights.values())))
        return nth(list(weights), pl.lit(pl.Series(bounds)).search_sorted(self.roll(name) * bounds[-1], side="right"))

    def office_hours(self, day: pl.Expr) -> pl.Expr:
        return day.cast(pl.Datetime("us")) + pl.duration(seconds=self.between("time", 8 * 3600, 18 * 3600))
