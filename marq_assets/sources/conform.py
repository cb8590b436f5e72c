"""Types a batch as its table is declared, and marks the rows that must be set aside."""

from collections.abc import Callable, Sequence

import polars as pl

from marq_assets.project.names import BOOKKEEPING_PREFIX
from marq_assets.project.types import Column, SqlType
from marq_assets.sources.base import ERROR, KEY_UNREADABLE, RAW_KEY, RAW_ROW
from marq_assets.sources.fitting import fit, shown

_UNMARKED = {
    ERROR: pl.lit(None, pl.String),
    RAW_KEY: pl.lit(None, pl.String),
    RAW_ROW: pl.lit(None, pl.String),
    KEY_UNREADABLE: pl.lit(False),
}
_LONGEST_SHOWN = 60


def conform(
    frame: pl.DataFrame,
    columns: Sequence[Column],
    key: Sequence[str],
    read: Callable[[pl.Series, SqlType], pl.Series] = fit,
) -> pl.DataFrame:
    """The batch typed as `columns`, then its sys_ columns. Marks that it already carries are kept."""
    given = [frame[column.name] for column in columns]
    typed = [read(values, column.type) for values, column in zip(given, columns, strict=True)]
    carried = [frame[name] for name in frame.columns if name.startswith(BOOKKEEPING_PREFIX)]
    result = pl.DataFrame([*typed, *carried])
    result = result.with_columns(**{name: blank for name, blank in _UNMARKED.items() if name not in frame.columns})
    faults = {
        column.name: _misfits(before, after, column)
        for column, before, after in zip(columns, given, typed, strict=True)
        if after.null_count() > before.null_count()
    }
    if not faults and not result[ERROR].count():
        return result
    unreadable = [pl.lit(faults[name]).is_not_null() for name in key if name in faults]
    result = result.with_columns(pl.any_horizontal(pl.col(KEY_UNREADABLE), *unreadable))
    return _marked(result, [pl.lit(reasons) for reasons in faults.values()], given, key)


def set_aside(frame: pl.DataFrame, reason: pl.Expr, columns: Sequence[Column], key: Sequence[str]) -> pl.DataFrame:
    """Mark the rows of a conformed batch where `reason` is not NULL. Their values and KEY_UNREADABLE stay."""
    reasons = frame.with_columns(reason.cast(pl.String).alias(ERROR))[ERROR]
    if not reasons.count():
        return frame
    return _marked(frame, [pl.lit(reasons)], [frame[column.name] for column in columns], key)


def _misfits(given: pl.Series, typed: pl.Series, column: Column) -> pl.Series:
    """Why each value was lost in typing; NULL for the others."""
    lost = given.is_not_null() & typed.is_null()
    text = shown(given.filter(lost))
    brief = text.zip_with(text.str.len_chars() <= _LONGEST_SHOWN, text.str.head(_LONGEST_SHOWN) + "...")
    # A warehouse that cannot hold NUL must still be able to log the reason.
    brief = brief.str.replace_all("\0", r"\0", literal=True)
    return _spread(f"{column.name}: '" + brief + f"' does not fit {column.type}", lost)


def _marked(frame: pl.DataFrame, reasons: list[pl.Expr], given: list[pl.Series], key: Sequence[str]) -> pl.DataFrame:
    joined = pl.concat_str(pl.col(ERROR), *reasons, separator="; ", ignore_nulls=True)
    frame = frame.with_columns(joined.replace("", None).alias(ERROR))
    bad = frame[ERROR].is_not_null()
    rows = pl.DataFrame([shown(values.filter(bad)).alias(values.name) for values in given])
    keys = pl.DataFrame([rows[name] for name in key]) if key else rows
    return frame.with_columns(
        pl.col(RAW_KEY).fill_null(_spread(keys.to_struct().struct.json_encode(), bad)),
        pl.col(RAW_ROW).fill_null(_spread(rows.to_struct().struct.json_encode(), bad)),
    )


def _spread(texts: pl.Series, places: pl.Series) -> pl.Series:
    return pl.repeat(None, len(places), dtype=pl.String, eager=True).scatter(places.arg_true(), texts)
