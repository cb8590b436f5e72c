"""Stands a row that is set aside in the place of each line that could not take part in the SELECT."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from marq_assets.files.conventions import Convention, conform_as_written
from marq_assets.files.extract import LINE, UNKEYED
from marq_assets.files.loading import BROKEN, FileLoader
from marq_assets.files.typing_plan import TypingPlan
from marq_assets.project.types import Column
from marq_assets.sources.base import ERROR, KEY_UNREADABLE, MATCHES, RAW_ROW, SourceError

_CODE = r"^\s*\S*[0-9]\S*\s*$"


def stand_ins(
    loader: FileLoader, plan: TypingPlan, columns: Sequence[Column], key: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Conformed rows. Raises SourceError where a line could have spoilt rows that cannot be named."""
    extract = loader.extract
    origins = {column.name: plan.passed_on(column.name) for column in columns}
    cells = {name: origin.column for name, origin in origins.items() if origin and origin.table.table == loader.table}
    key_cells = plan.key_columns(loader.table, key)
    conventions: Mapping[str, Convention] = {
        name: loader.conventions[cells[name]] for name in key if cells.get(name) in loader.conventions
    }
    for lines in loader.bad_lines():
        place = f"{extract.name}, {extract.row_word} " + lines[LINE].cast(pl.String) + ": " + lines[ERROR]
        keys = (lines[cells[name]].alias(name) if name in cells else pl.lit(None).alias(name) for name in key)
        marks = {ERROR: pl.lit(place), RAW_ROW: pl.col(RAW_ROW), KEY_UNREADABLE: ~_key_is_sound(loader, key_cells)}
        rows = conform_as_written(lines.select(*keys, **marks), [c for c in columns if c.name in key], key, conventions)
        spoilt = (
            place.filter(rows[KEY_UNREADABLE] & plan.aggregates) if plan.can_leave_out_lines(loader.table) else place
        )
        if len(spoilt):
            raise SourceError(
                f"{spoilt[0]}. The SELECT combines that {extract.row_word} with others, so it cannot be set aside "
                "alone. Mend it, or stage the file as it is and combine its rows in a model."
            )
        yield rows.with_columns(pl.lit(1, pl.Int16).alias(MATCHES), place.alias(ERROR))


def _key_is_sound(loader: FileLoader, key_cells: Sequence[str] | None) -> pl.Expr:
    """A stray separator moves every cell after it. Leading cells stay, unless it lies within one, as in a name."""
    if key_cells is None:
        return pl.lit(False)
    if not loader.extract.cells_can_shift:
        return ~pl.col(BROKEN) | pl.all_horizontal(pl.col(name).is_not_null() for name in key_cells)
    if set(key_cells) != set(loader.extract.names[: len(key_cells)]):
        return ~pl.col(BROKEN)
    are_codes = pl.all_horizontal(
        pl.col(name).cast(pl.String).str.contains(_CODE).fill_null(False) for name in key_cells
    )
    return ~pl.col(BROKEN) | (are_codes & ~pl.col(UNKEYED))
