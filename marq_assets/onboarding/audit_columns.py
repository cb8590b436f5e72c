"""Gives an adopted table's audit columns marq's types and values, whatever the old loader made of them."""

from collections.abc import Sequence
from datetime import datetime

from marq_assets.project.errors import TableError
from marq_assets.project.names import STAGE_COLUMNS, TableName
from marq_assets.project.types import INTEGER, Column, Kind
from marq_assets.staging.layout import HASH_ID
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import flag, relation

_FLAG = "stage_deleteflag"
_SET, _UNSET = "'1', 'y', 'yes', 't', 'true'", "'0', 'n', 'no', 'f', 'false', ''"


class AuditColumns:
    def __init__(self, warehouse: Warehouse, name: TableName) -> None:
        self._warehouse, self._name, self._table = warehouse, name, relation(name)
        self._types = {column.name.lower(): column.type for column in warehouse.catalogue.columns(name)}

    def complete(self, now: datetime, serving: Sequence[str], source: str | None) -> list[str]:
        """Gives what the user should know of it."""
        warehouse, table = self._warehouse, self._table
        self._number_flags()
        if HASH_ID.name in self._types:  # the old hashes mean nothing to marq, and the first run writes its own
            with warehouse.catalogue.altering(self._name, [HASH_ID.name]):
                warehouse.catalogue.drop_column(self._name, HASH_ID.name)
                warehouse.catalogue.add_column(self._name, HASH_ID)
        warehouse.catalogue.reshape(self._name, STAGE_COLUMNS)
        warehouse.write.update(table, {_FLAG: flag(f"t.{_FLAG} <> 0")}, f"t.{_FLAG} is null or t.{_FLAG} not in (0, 1)")
        dates = {
            "stage_created": f"coalesce(t.stage_created, t.stage_modified, {warehouse.sql.literal(now)})",
            "stage_modified": f"coalesce(t.stage_modified, t.stage_created, {warehouse.sql.literal(now)})",
        }
        undated = warehouse.write.update(table, dates, "t.stage_created is null or t.stage_modified is null")
        notes = [f"{undated:,} row(s) lacked an audit date, and took their other one or the present."] * bool(undated)
        return [*notes, *self._name_sources(serving, source)]

    def _number_flags(self) -> None:
        warehouse, type_ = self._warehouse, self._types.get(_FLAG)
        if type_ is None or type_.family == "number":
            return
        if type_.kind is not Kind.BOOLEAN:
            word = f"lower(trim(t.{_FLAG}))"
            if odd := warehouse.count(self._table, f"{word} not in ({_SET}, {_UNSET})"):
                raise TableError(f"{odd:,} row(s) have a {_FLAG} that is neither yes nor no. Set it to 1 or 0.")
            warehouse.write.update(self._table, {_FLAG: f"case when {word} in ({_SET}) then '1' else '0' end"}, "1 = 1")
        warehouse.catalogue.drop_default(self._name, _FLAG)
        warehouse.catalogue.reshape(
            self._name, [Column(_FLAG, INTEGER)]
        )  # not every engine casts a boolean to a smallint

    def _name_sources(self, serving: Sequence[str], source: str | None) -> list[str]:
        warehouse, notes = self._warehouse, []
        labels = [label for (label,) in warehouse.rows(f"select distinct stage_source from {self._table}")]
        only = serving[0] if len(serving) == 1 and len(set(labels) - {None, *serving}) <= 1 else None
        for label in sorted(set(labels) - set(serving), key=str):
            alike = (name for name in serving if name.lower() == (label or "").strip().lower())
            if not (name := next(alike, source or only)):
                raise TableError(
                    f"Rows have the stage_source {label!r}, and marq.toml has {', '.join(serving)} for this table. "
                    "Name a source so there, or say whose they are with --source NAME."
                )
            same = "t.stage_source is null" if label is None else f"t.stage_source = {warehouse.sql.text(label)}"
            rows = warehouse.write.update(self._table, {"stage_source": warehouse.sql.text(name)}, same)
            notes.append(f"{rows:,} row(s) had {f'the stage_source {label!r}' if label else 'no source'}, now {name}.")
        return notes
