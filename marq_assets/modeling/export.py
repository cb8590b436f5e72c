"""Writes a model to a CSV or Parquet file, which appears whole or not at all."""

from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import polars as pl
import pyarrow.parquet as pq

from marq_assets.project.errors import TableError
from marq_assets.project.names import AUDIT_COLUMNS
from marq_assets.project.tables import Model
from marq_assets.project.types import TEXT, UNSCALED_NUMBER, Column, Kind, SqlType
from marq_assets.sources.frames import polars_schema
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, quoted, relation

FORMULA_START = r"^([\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])"


def export(warehouse: Warehouse, model: Model, state: TableState, path: Path, *, spreadsheet: bool) -> None:
    columns = [Column(c.name, _portable(c.type)) for c in state.columns if c not in AUDIT_COLUMNS]
    names = [column.name for column in columns]
    # Polars takes some names for patterns, so it is given none of the user's.
    numbered = {f"sys_{place}": column for place, column in enumerate(columns)}
    values = ", ".join(f"{warehouse.sql.cast(quoted(c.name), c.type)} as {name}" for name, c in numbered.items())
    order = f" order by {listed(model.key, 't') or listed(numbered)}" if model.key or model.header.keyless else ""
    schema = polars_schema([Column(name, column.type) for name, column in numbered.items()])

    def read() -> Generator[pl.DataFrame, None, None]:
        yield from warehouse.batches(f"select {values} from {relation(model.name)} as t{order}", schema)

    unfinished = path.with_name(f".{path.name}.{uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(read()) as batches, unfinished.open("wb") as file:  # an open result would hold the connection
            if path.suffix.lower() == ".csv":
                _write_csv(file, names, batches, spreadsheet)
            else:
                with pq.ParquetWriter(file, pl.DataFrame(schema=schema).to_arrow().rename_columns(names).schema) as out:
                    for batch in batches:
                        out.write_table(batch.to_arrow().rename_columns(names))
        unfinished.replace(path)
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise TableError(f"{path} cannot be written: {cause}. Mend that, or `export` in {model.file}.") from None
    finally:
        with suppress(OSError, ValueError):
            unfinished.unlink()


def _portable(type_: SqlType) -> SqlType:
    return TEXT if type_.spelling else UNSCALED_NUMBER if type_ == SqlType(Kind.DECIMAL) else type_


def _write_csv(file: BinaryIO, names: list[str], batches: Iterable[pl.DataFrame], spreadsheet: bool) -> None:
    def spelled(values: pl.Series) -> pl.Series:
        if values.dtype == pl.Binary:
            return values.bin.encode("hex")
        return values.str.replace(FORMULA_START, "'$1") if spreadsheet and values.dtype == pl.String else values

    headings = pl.DataFrame([names], orient="row")
    pl.DataFrame([spelled(name) for name in headings.get_columns()]).write_csv(file, include_header=False)
    for batch in batches:
        pl.DataFrame([spelled(values) for values in batch.get_columns()]).write_csv(file, include_header=False)
