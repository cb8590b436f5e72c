"""Running counts of rows and sums of their hashes, in memory that follows the buckets and not the rows."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from marq_assets.sources.base import HASH_MODULUS

SUMS_SCHEMA = {"bucket": pl.Int64(), "row_count": pl.Int64(), "hash_sum": pl.Int64()}


class BucketSums:
    """A count and a sum of hashes for each bucket."""

    def __init__(self, buckets: int, batches: Iterable[pl.DataFrame]) -> None:
        """`batches` are in SUMS_SCHEMA, and may name a bucket any number of times."""
        self._counts, self._sums = np.zeros(buckets, np.int64), np.zeros(buckets, np.int64)
        for batch in batches:
            places = batch["bucket"].to_numpy()
            np.add.at(self._counts, places, batch["row_count"].to_numpy())
            np.add.at(self._sums, places, batch["hash_sum"].to_numpy())  # an overflow spares the low bits
        self._sums %= HASH_MODULUS

    @property
    def rows(self) -> int:
        return int(self._counts.sum())

    def filled(self) -> pl.DataFrame:
        places = np.flatnonzero(self._counts)
        return pl.DataFrame([places, self._counts[places], self._sums[places]], SUMS_SCHEMA, orient="col")

    def differing_from(self, other: "BucketSums") -> list[int]:
        return np.flatnonzero((self._counts != other._counts) | (self._sums != other._sums)).tolist()
