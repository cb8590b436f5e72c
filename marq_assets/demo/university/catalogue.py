"""Table declarations. `C11` is text, `I` an integer, `N10,2` a decimal, `D` a date and `TS` a timestamp."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

DESCRIBED = "eff_status C1 descr C30 descrshort C10"

_TYPES = {"C": "varchar({})", "I": "integer", "N": "decimal({})", "D": "date", "T": "timestamp"}
_IN_FRAMES = {"C": pl.String, "I": pl.Int32, "N": pl.Float64, "D": pl.Date, "T": pl.Datetime}
_PEOPLESOFT_EMPTY = {"C": "' '", "I": "0", "N": "0"}


@dataclass(frozen=True)
class SourceTable:
    name: str
    key_fields: str
    other_fields: str
    nullable: bool = False

    @cached_property
    def columns(self) -> dict[str, str]:
        words = f"{self.key_fields} {self.other_fields}".split()
        return dict(zip(words[::2], words[1::2], strict=True))

    @property
    def key(self) -> list[str]:
        return self.key_fields.split()[::2]

    def empty(self, column: str) -> str:
        """What stands for "no value": in PeopleSoft one blank, or 0, and NULL for dates alone."""
        return "null" if self.nullable else _PEOPLESOFT_EMPTY.get(self.columns[column][0], "null")

    def definition(self) -> str:
        return f"create table {self.name} ({', '.join(map(self._column_definition, self.columns))})"

    def addition(self, column: str) -> str:
        """DuckDB adds no column with a constraint."""
        return f"alter table {self.name} add column {self._column_definition(column).replace(' not null', '')}"

    def no_rows(self) -> pl.DataFrame:
        return pl.DataFrame(schema={column: _IN_FRAMES[kind[0]] for column, kind in self.columns.items()})

    def backup(self) -> "SourceTable":
        """The copy that a careful administrator keeps of rows before deleting them."""
        return SourceTable(f"{self.name}_bak", self.key_fields, self.other_fields)

    def _column_definition(self, column: str) -> str:
        kind, empty = self.columns[column], self.empty(column)
        constraint = "" if empty == "null" else f" not null default {empty}"
        return f'"{column}" {_TYPES[kind[0]].format(kind[1:])}{constraint}'
