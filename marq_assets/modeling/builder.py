"""What tables, facts and dimensions each do in their own way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.modeling.inputs import Inputs
from marq_assets.modeling.pending import Pending
from marq_assets.modeling.target import Target
from marq_assets.project.tables import Model
from marq_assets.project.types import Column
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import Match, quoted


@dataclass(frozen=True)
class Slices:
    """Those to recompute."""

    table: str
    count: int
    match: Match

    def hold(self, alias: str, names: Sequence[str] = ()) -> str:
        return self.match.found_in(self.table, alias, names)


class SliceEscapedError(Exception):
    """A slice gave a key that is stored in another. Only the whole result can tell a move from a duplicate."""


@dataclass
class Builder(ABC):
    """Computes a model's rows as they should be stored."""

    warehouse: Warehouse
    model: Model
    inputs: Inputs
    state: TableState  # as it will be stored

    @abstractmethod
    def columns(self, selected: Sequence[Column]) -> list[Column]:
        """The table's columns, but for the audit ones, given the SELECT's."""

    @abstractmethod
    def identity(self, columns: Sequence[Column]) -> list[Column]:
        """The columns by which differences are written."""

    @abstractmethod
    def recompute(self, target: Target, rows: Rendered, slices: Slices | None) -> int:
        """Write what the SELECT gives, all of it or some slices. Gives the number of rows that it gave."""

    @abstractmethod
    def follow(self, target: Target, pending: Pending) -> None:
        """Bring up to date what does not come from the SELECT, in the rows that were not recomputed."""

    def remove_repeats(self, target: Target) -> int:
        """Of rows that someone put in by hand."""
        if not target.key:
            return 0
        return self.warehouse.write.remove_repeats(target.table, target.stored, target.key, "last_loaded")

    def typed(self, rows: Rendered, columns: Sequence[Column], slices: Slices | None) -> str:
        """The SELECT's rows as they will be stored, so that they compare equal next time."""
        sql = self.warehouse.sql
        values = (f"{sql.as_stored(quoted(c.name, 'q'), c.type)} as {quoted(c.name)}" for c in columns)
        typed = f"select {', '.join(values)} from ({rows.body}) as q"
        return f"select * from ({typed}) as q where {slices.hold('q')}" if slices else typed
