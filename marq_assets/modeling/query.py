"""A model's SELECT, with the views that it reads opened up so that slices reach the tables behind them."""

from collections.abc import Mapping
from functools import cached_property

from sqlglot import exp

from marq_assets.analysis.lineage import Lineage
from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.analysis.slicing import LEAF, Demand, tied_leaves
from marq_assets.modeling.inputs import Inputs, reads_date
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import name_of, table_references
from marq_assets.project.tables import Model, fingerprint
from marq_assets.state.tables import TableState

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

    def render(self, narrowing: Mapping[int, str] = {}) -> Rendered:
        return self.inputs.render(self._tree, self.model.dialect, narrowing)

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
        columns = {name: {c.name: c.type for c in self.inputs.columns(name)} for name in set(self.leaves)}
        tied = tied_leaves(Lineage(self._tree, lambda name: list(columns[name])), slice_)
        families = [state.column(name).type.family for name in slice_]
        for leaf, demand in tied.items():
            typed = columns[self.leaves[leaf]]
            # Across families, equal values are not the same values: '01' and '1' both equal 1.
            if [typed[name].family if name in typed else "" for name in demand] != families or "float" in families:
                return {}
        return {
            leaf: demand
            for leaf, demand in tied.items()
            if not self.inputs.state(self.leaves[leaf]).kind.keeps_history or _LOAD_FACTS.isdisjoint(demand)
        }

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
            tree = model.query.copy()
            for table in table_references(tree):
                if view := _open_view(self.inputs.project, name_of(table), model):
                    alias = table.args.get("alias") or exp.TableAlias(this=table.this)
                    table.replace(exp.Subquery(this=opened(view), alias=alias, joins=table.args.get("joins")))
                    for column in tree.find_all(exp.Column):
                        if TableName(column.db.lower(), column.table.lower()) == view.name:
                            column.set("db", None)
                else:
                    table.meta[LEAF] = next(numbers)
            return tree

        return opened(self.model)


def _open_view(project: Project, name: TableName, reader: Model) -> Model | None:
    table = project.tables[name.owner]
    return table if isinstance(table, Model) and table.kind.is_view and table.dialect == reader.dialect else None
