"""A model's SELECT, with the views that it reads opened up so that slices reach the tables behind them."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import count

from sqlglot import exp

from marq_assets.analysis.lineage import Lineage, Origin
from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.analysis.slicing import LEAF, Demand, tied_leaves
from marq_assets.analysis.splicing import reads_date, spliced, with_aliases
from marq_assets.modeling.inputs import Inputs, untracked
from marq_assets.project.errors import ProjectError, TableError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import name_of, table_references
from marq_assets.project.tables import Model, fingerprint
from marq_assets.project.types import Kind
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse

_LOAD_FACTS = {"stage_created", "stage_modified", "stage_deleteflag", "sys_hash_id"}
_LOAD_FACTS |= {"psa_valid_from", "psa_valid_to", "psa_deleted_at"}


class ModelQuery:
    """What a model reads, what defines it, and its text for the warehouse."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs
        self._parts: list[Model] = []  # the model and its views
        self.leaves = list(self._leaves_of(model))
        self.dimensions = sorted({TableName.parse(lookup.dimension) for lookup in model.lookups.values()})

    @property
    def reads(self) -> list[TableName]:
        """The stored tables that decide its rows."""
        return sorted({name.owner for name in self.leaves} | set(self.dimensions))

    @property
    def definition(self) -> str:
        dated = any(reads_date(part.query) for part in self._parts)
        shapes = [[(c.name, str(c.type)) for c in self.inputs.columns(name)] for name in sorted(set(self.leaves))]
        return fingerprint([part.version for part in self._parts], shapes, dated and str(self.inputs.today))

    def untracked(self, warehouse: Warehouse) -> str:
        """Why it can be neither skipped nor narrowed; empty if it can."""
        found = {part: untracked(warehouse, part.query, part.dialect) for part in dict.fromkeys(self._parts)}
        for part in filter(found.get, found):
            _refuse_tables_in_text(self.inputs.project, part)
        uses = [f"{part.file} uses {', '.join(f'`{x}`' for x in used)}" for part, used in found.items() if used]
        return f"{' and '.join(uses)}, whose changes marq cannot track" if uses else ""

    @cached_property
    def takes_own_text(self) -> bool:
        return all(self.inputs.takes_own_text(part.query, part.dialect) for part in dict.fromkeys(self._parts))

    def render(self, narrowing: Mapping[int, str] = {}) -> Rendered:
        """`narrowing` has a condition on `t` for some of the leaves, by their numbers."""
        if self.takes_own_text:
            return Rendered("", self._text(self.model, count(), narrowing))
        try:
            self.inputs.sql.dialect.refuse_long_names(self.model.selected)
            return self.inputs.rewritten(self._tree, self.model.dialect, narrowing)
        except ProjectError as error:
            raise ProjectError(f"{self.model.file}: {error}") from None

    def _text(self, model: Model, numbers: Iterator[int], narrowing: Mapping[int, str]) -> str:
        def read(table: exp.Table) -> str:
            if view := _open_view(self.inputs.project, name_of(table), model):
                return f"({self._text(view, numbers, narrowing)})"
            return self.inputs.rows(name_of(table), narrowing.get(next(numbers), ""))

        return spliced(model.query, read, self.inputs.today)

    @property
    def slicings(self) -> list[tuple[str, ...]]:
        """`slice`, and then the year's column: a calendar is tied to no one, but a new month adds only its own rows."""
        model = self.model
        by_date = [(model.year,)] if model.year and (model.year in model.key or not model.key) else []
        return [model.header.slice, *by_date] if model.header.slice else []

    def tied(self, state: TableState, slice_: tuple[str, ...] = ()) -> dict[int, Demand]:
        """By a leaf's number, its columns that hold the slice, which by default is the file's."""
        slice_ = slice_ or self.model.header.slice
        if self.model.kind.keeps_members and not set(slice_) <= set(self.model.key):
            return {}  # a member's versions are worked out together
        if not set(slice_) <= {column.name for column in state.columns}:
            return {}
        types = {name: {c.name: c.type for c in self.inputs.columns(name)} for name in set(self.leaves)}

        def family(origin: Origin) -> str | None:
            type_, kind = types[origin.table][origin.column], self.inputs.state(origin.table).kind
            may_be_collated = type_.kind is Kind.TEXT and not kind.stores_rows
            return None if may_be_collated or type_.family == "float" else type_.family

        def holds_slice(name: TableName, demand: Demand) -> bool:
            upstream = self.inputs.state(name)
            if upstream.kind.keeps_history and not {*_LOAD_FACTS, *upstream.overwritten}.isdisjoint(demand):
                return False  # their old values are not kept
            pairs = zip(demand, map(state.column, slice_), strict=True)
            return all(family(Origin(name, own)) and types[name][own].widened(output.type) for own, output in pairs)

        tied = tied_leaves(Lineage(self._tree, lambda name: list(types[name])), slice_, family)
        return {leaf: demand for leaf, demand in tied.items() if holds_slice(self.leaves[leaf], demand)}

    def _leaves_of(self, model: Model) -> list[TableName]:
        self._parts.append(model)
        leaves = []
        for name in map(name_of, table_references(model.query)):
            view = _open_view(self.inputs.project, name, model)
            leaves += self._leaves_of(view) if view else [name]
        return leaves

    @cached_property
    def _tree(self) -> exp.Query:
        numbers = iter(range(len(self.leaves)))

        def opened(model: Model) -> exp.Query:
            tree = with_aliases(model.query)
            for table in table_references(tree):
                if view := _open_view(self.inputs.project, name_of(table), model):
                    attached = {
                        part: value for part, value in table.args.items() if part not in ("this", "db", "catalog")
                    }
                    table.replace(exp.Subquery(this=opened(view), **attached))
                else:
                    table.meta[LEAF] = next(numbers)
            return tree

        return opened(self.model)


def _refuse_tables_in_text(project: Project, model: Model) -> None:
    """Such a table might be read before its load, and a staged one with its deleted rows."""
    calls = (call for call in model.query.find_all(exp.Anonymous) if call.name.lower() in ("query", "query_table"))
    for call in calls:
        text = " ".join(literal.name for literal in call.find_all(exp.Literal)).lower().replace('"', "")
        for name in map(TableName.parse, re.findall(r"\w+\.\w+", text)):
            if name.owner in project.tables:
                raise TableError(f"{model.file} hides {name} from marq in `{call.name}()`. Name the table after FROM.")


def _open_view(project: Project, name: TableName, reader: Model) -> Model | None:
    table = project.tables[name.owner]
    return table if isinstance(table, Model) and table.kind.is_view and table.dialect == reader.dialect else None
