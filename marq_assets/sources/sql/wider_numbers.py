"""A number with no declared scale may not fit the type that marq gives it. This finds the line of [types] that does."""

from collections.abc import Sequence

import polars as pl

from marq_assets.project.tables import StagedTable
from marq_assets.project.types import MAX_DIGITS, Kind
from marq_assets.sources.base import ERROR
from marq_assets.sources.fitting import as_text
from marq_assets.sources.sql.columns import QueryColumn

_NUMBER = r"^[+-]?0*(?<whole>[0-9]*)\.?(?<fraction>[0-9]*?)0*(?:[eE](?<exponent>[+-]?[0-9]{1,4}))?$"


class WiderNumbers:
    """Keeps the most digits that each such column has needed, in the batches that lost a value."""

    def __init__(self, fields: Sequence[QueryColumn], table: StagedTable) -> None:
        self._file = table.file
        self._digits = {
            field.name: (0, 0)
            for field in fields
            if field.loose and field.type.kind is Kind.DECIMAL and field.name not in table.header.types
        }

    def with_cures(self, given: pl.DataFrame, typed: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
        """The cure is added to the reason of each row that needs it, and kept up to date in `warnings`."""
        for name in self._digits:
            if typed[name].null_count() == given[name].null_count():
                continue
            digits = _digits(given[name])
            lost = typed[name].is_null() & digits["whole"].is_not_null()
            if lost.any():
                earlier = self._cure(name)
                whole, places = (digits[part].drop_nulls().to_numpy().max() for part in ("whole", "places"))
                self._digits[name] = max(whole, self._digits[name][0]), max(places, self._digits[name][1])
                cure = self._cure(name)
                warnings[:] = [*(warning for warning in warnings if warning != earlier), cure]
                typed = typed.with_columns((typed[ERROR] + f". {cure.rstrip('.')}").zip_with(lost, typed[ERROR]))
        return typed

    def _cure(self, name: str) -> str:
        whole, places = self._digits[name]
        if whole + places > MAX_DIGITS:
            return (
                f"`{name}` needs more than {MAX_DIGITS} digits. Round it in the SELECT of {self._file}, "
                f'or put {name} = "double" under [types] there, which keeps about 16.'
            )
        return (
            f"`{name}` has no declared scale, and more digits than marq's default. "
            f'Put {name} = "decimal({MAX_DIGITS}, {places})" under [types] in {self._file}.'
        )


def _digits(values: pl.Series) -> pl.DataFrame:
    """How many stand before and after the point; NULL for what is no number."""
    parts = as_text(values).str.extract_groups(_NUMBER).struct.unnest()
    shift = pl.col("exponent").cast(pl.Int64).fill_null(0)
    return parts.select(
        whole=(pl.col("whole").str.len_bytes() + shift).clip(0),
        places=(pl.col("fraction").str.len_bytes() - shift).clip(0),
    )
