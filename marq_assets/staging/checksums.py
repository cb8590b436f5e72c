"""Compares a source's sums of hashes, per bucket of keys, with those of the hashes that it gave before."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from marq_assets.project.types import BIGINT, HASH_SUM, Column
from marq_assets.sources.base import HASH_MODULUS, KEY_HASH, ROW_HASH, Buckets, Hashes, Reader, Rows
from marq_assets.sources.bucket_sums import SUMS_SCHEMA, BucketSums
from marq_assets.warehouse.base import Warehouse

# A bucket costs about a tenth of a row to report, and all its rows when it differs.
ROWS_PER_BUCKET = 14
_FEWEST_BUCKETS, _MOST_BUCKETS = 1 << 10, 1 << 21
_MOST_DIRTY = 100_000
_BUCKET = Column("bucket", BIGINT)


@dataclass(frozen=True)
class BucketComparison:
    """The buckets whose sums differ."""

    dirty: Buckets
    source_rows: int

    @property
    def is_worth_narrowing(self) -> bool:
        return len(self.dirty.numbers) <= min(_MOST_DIRTY, self.dirty.count // 2)

    def behind_dirty(self, warehouse: Warehouse, alias: str) -> str:
        """SQL that is true for the stored rows in buckets that differ."""
        numbers = pl.DataFrame({_BUCKET.name: self.dirty.numbers}, schema={_BUCKET.name: pl.Int64})
        listed = warehouse.scratch.of_batches([_BUCKET], [numbers])
        return f"{_bucket(alias, self.dirty.count)} in (select bucket from {listed})"


def bucket_count(rows: int, rows_per_bucket: int = ROWS_PER_BUCKET) -> int:
    return min(max(rows // rows_per_bucket, _FEWEST_BUCKETS), _MOST_BUCKETS)


def compare(
    warehouse: Warehouse, held: str, reader: Reader, wanted: Rows, buckets: int, hashes: Hashes
) -> BucketComparison:
    """`held` is a SELECT of the key and row hashes that the source should have. Both sides work at once."""
    summed = warehouse.sql.cast(f"coalesce({ROW_HASH if hashes is Hashes.ROWS else KEY_HASH}, 0)", HASH_SUM)
    modulo = warehouse.sql.cast(f"sum({summed}) % {HASH_MODULUS}", BIGINT)
    bucket = _bucket("h", buckets)
    query = (
        f"select {bucket} as bucket, count(*) as row_count, {modulo} as hash_sum from ({held}) as h group by {bucket}"
    )
    with ThreadPoolExecutor(1) as asking:
        asked = asking.submit(lambda: BucketSums(buckets, reader.sums(wanted, buckets, hashes)))
        ours = BucketSums(buckets, warehouse.batches(query, SUMS_SCHEMA))
        theirs = asked.result()
    return BucketComparison(Buckets(buckets, ours.differing_from(theirs)), theirs.rows)


def _bucket(alias: str, count: int) -> str:
    """A row that someone put in by hand has no hash, and makes bucket 0 differ."""
    return f"abs(coalesce({alias}.{KEY_HASH}, 0) % {count})"
