"""Parquet files, which bring their own types."""

from collections.abc import Iterator, Sequence, Set

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from marq_assets.files.extract import LINE, UNKEYED, Extract, batch_rows
from marq_assets.project.types import MAX_DIGITS
from marq_assets.sources.base import ERROR, RAW_ROW


class ParquetFile(Extract):
    row_word = "row"

    def _find_headings(self, wanted: Set[str]) -> None:
        with self.path.open("rb") as file:
            self._schema = pq.read_schema(file)
        self.headings = self._schema.names

    def schema(self, columns: Sequence[str]) -> dict[str, pl.DataType]:
        empty = pa.RecordBatch.from_pylist([], self._schema)
        return dict(self._frame(empty, columns).schema)

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        first = 1
        spelled = [self.headings[self.names.index(name)] for name in columns]
        with self.path.open("rb") as file:
            # Spark and Hive write INT96 times, and 9999-12-31 overflows their default of nanoseconds.
            parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)
            size = sum(parquet.metadata.row_group(n).total_byte_size for n in range(parquet.num_row_groups))
            for batch in parquet.iter_batches(batch_rows(parquet.metadata.num_rows, size), columns=spelled):
                batch.validate(full=True)  # polars takes text on trust
                lines = pl.int_range(first, first + len(batch), eager=True).alias(LINE).to_frame()
                yield lines.hstack(self._frame(batch, columns)).with_columns(
                    pl.lit(False).alias(UNKEYED), *(pl.lit(None, pl.String).alias(name) for name in (ERROR, RAW_ROW))
                )
                first += len(batch)

    def _frame(self, batch: pa.RecordBatch, columns: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([_series(batch[self.headings[self.names.index(name)]]).alias(name) for name in columns])


def _series(values: pa.Array) -> pl.Series:
    type_ = values.type
    if isinstance(type_, pa.UuidType):
        parts = "^(.{8})(.{4})(.{4})(.{4})"
        return pl.Series(values.storage).bin.encode("hex").str.replace(parts, "$1-$2-$3-$4-")
    if isinstance(type_, pa.BaseExtensionType):
        return _series(values.storage)
    if pa.types.is_dictionary(type_):
        return _series(values.dictionary_decode())
    if pa.types.is_decimal(type_):
        fits = type_.precision <= MAX_DIGITS
        return pl.Series(values.cast(pa.decimal128(type_.precision, type_.scale) if fits else pa.string()))
    if pa.types.is_null(type_):
        return pl.Series(values.cast(pa.string()))
    series = pl.Series(values)
    return series.dt.cast_time_unit("us") if series.dtype == pl.Datetime else series
