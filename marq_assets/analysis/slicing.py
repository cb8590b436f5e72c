"""Which of a query's tables can be narrowed to some slices without changing those slices' rows.

A filter on output columns is pushed down through the query, but only through the parts listed here, for which that is
proven. A table that it reaches on every slice column is *tied*: a slice's rows depend on none but that table's rows
with the same values.
"""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from marq_assets.analysis.families import Families
from marq_assets.analysis.lineage import Field, Lineage, Origin, named_windows
from marq_assets.project.queries import cte_of, table_references

LEAF = "marq_leaf"  # in a table node's meta: its number among the query's stored tables
Demand = tuple[str, ...]  # one column for each of the slice's
Places = tuple[int, ...]  # likewise, by position
Step = tuple[Field, Field]

_PROVEN: dict[type[exp.Expr], set[str]] = {
    exp.Select: {"expressions", "from_", "joins", "where", "group", "having", "qualify", "windows"}
    | {"order", "distinct", "with_"},
    **{kind: {"this", "expression", "distinct", "order", "with_"} for kind in (exp.Union, exp.Except, exp.Intersect)},
    exp.Subquery: {"this", "alias", "order"},
    exp.Table: {"this", "db", "catalog", "alias"},
    exp.Join: {"this", "on", "using", "side", "kind", "method"},
    exp.Group: {"expressions", "all"},
}
_AFTER_WHERE = {"limit", "offset"}


def tied_leaves(lineage: Lineage, slice_: Sequence[str], family: Callable[[Origin], str | None]) -> dict[int, Demand]:
    """For each tied table, by its LEAF number, its columns that hold the slice."""
    query, pushing = lineage.query, _Pushdown(lineage, Families(lineage, family))
    outputs = [output.name for output in lineage.relation(query).fields]
    if not slice_ or query.find(exp.Collate) or any(outputs.count(name) != 1 for name in slice_):
        return {}
    pushing.into(query, tuple(map(outputs.index, slice_)))
    return {
        table.meta[LEAF]: tuple(lineage.relation(table).fields[place].name for place in places)
        for table in table_references(query)
        if (places := pushing.demands.get(id(table)))
    }


def _is_proven(node: exp.Expr, besides: set[str] | None = None) -> bool:
    parts = {part for part, value in node.args.items() if value} - (besides or set())
    return type(node) in _PROVEN and parts <= _PROVEN[type(node)]


class _Pushdown:
    def __init__(self, lineage: Lineage, families: Families) -> None:
        self._lineage, self._families = lineage, families
        self.demands: dict[int, Places] = {}  # by the id of a table node, stored or CTE

    def into(self, query: exp.Expr, wanted: Places) -> None:
        relation = self._lineage.relation(query)
        if not (relation.certain and _is_proven(query)) or max(wanted) >= len(relation.fields):
            return
        if isinstance(query, exp.Table):
            self.demands[id(query)] = wanted
        elif isinstance(query, exp.Select):
            self._into_select(query, [relation.fields[place] for place in wanted])
        else:
            for side in filter(None, (query.this, query.expression)):
                self.into(side, wanted)
        self._into_ctes(query)

    def _into_ctes(self, query: exp.Expr) -> None:
        ctes = query.args.get("with_")
        for cte in reversed(ctes.expressions) if ctes and not ctes.recursive else ():
            asked = {self.demands.get(id(table)) for table in query.find_all(exp.Table) if cte_of(table) is cte}
            if len(asked) == 1 and (wanted := asked.pop()):
                self.into(cte.this, wanted)

    def _into_select(self, select: exp.Select, outputs: list[Field]) -> None:
        joins, group = _Joins.of(select, self._lineage, self._families), select.args.get("group")
        if not joins or (group and (not _is_proven(group) or group.find(exp.Rollup, exp.Cube, exp.GroupingSets))):
            return
        tied = []
        for origin in map(self._lineage.in_from, outputs):
            if not origin or not joins.is_plain(origin):
                return
            equal = _reached({origin}, joins.equalities)
            if not all(equal.intersection(map(joins.field, partition)) for partition in _partitions(select)):
                return
            tied.append(_reached(equal, joins.equalities + joins.implications))
        self._into_sources(select, joins, tied)

    def _into_sources(self, select: exp.Select, joins: "_Joins", tied: list[set[Field]]) -> None:
        for source in joins.sources:
            found = [min((own.place for own in fields if own.source is source), default=-1) for fields in tied]
            if -1 not in found:
                self.into(source, tuple(found))
        for inner in _subqueries(select, joins):
            self._into_correlated(inner, tied)

    def _into_correlated(self, select: exp.Select, outer: list[set[Field]]) -> None:
        """All that a subquery does comes after its WHERE, so an equality there with a tied outer column is enough."""
        if _is_proven(select, _AFTER_WHERE) and (joins := _Joins.of(select, self._lineage, self._families)):
            tied = [_reached(fields, joins.equalities + joins.implications) for fields in outer]
            self._into_sources(select, joins, tied)
            self._into_ctes(select)


class _Joins:
    """A SELECT's sources, and along which of its conditions a filter may travel."""

    def __init__(self, select: exp.Select, lineage: Lineage, families: Families) -> None:
        self._families = families
        self._lineage, joins, where = lineage, select.args.get("joins") or [], select.args.get("where")
        self.sources: list[exp.Expr] = [select.args["from_"].this, *(join.this for join in joins)]
        special = [join for join in joins if join.side or join.method == "ASOF" or join.is_semi_or_anti_join]
        # Sources that lose nothing but their own rows when they are filtered.
        self._plain = {id(source) for source in self.sources if not isinstance(source, exp.Lateral)}
        self._plain -= {id(join.this) for join in special}
        inner = [step for join in joins if all(join is not other for other in special) for step in self._of(join)]
        # True of every joined row.
        self.equalities = [step for step in (*inner, *self._steps(where and where.this)) if self.is_plain(step[1])]
        # Into an outer, asof, semi or anti join's right side.
        self.implications = [
            (start, end)
            for join in special
            for start, end in self._of(join)
            if end.source is join.this and start.source is not join.this
        ]

    @classmethod
    def of(cls, select: exp.Select, lineage: Lineage, families: Families) -> "_Joins | None":
        first, joins = select.args.get("from_"), select.args.get("joins") or []
        if not first or any(part.this.args.get("joins") for part in (first, *joins)):
            return None
        known = (_is_proven(j) and j.side in ("", "LEFT") and j.method in ("", "ASOF", "NATURAL") for j in joins)
        kinds = (join.kind in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI") for join in joins)
        return cls(select, lineage, families) if all(known) and all(kinds) else None

    def is_plain(self, own: Field) -> bool:
        return id(own.source) in self._plain

    def field(self, node: exp.Expr) -> Field | None:
        return self._lineage.in_from(self._lineage.field(node))

    def _of(self, join: exp.Join) -> Iterator[Step]:
        yield from self._steps(join.args.get("on"))
        alike = (pair for pair in self._lineage.using(join) if self._families.agree(*pair))
        yield from (step for pair in alike for step in (pair, pair[::-1]))

    def _steps(self, condition: exp.Expr | None) -> Iterator[Step]:
        condition = condition and condition.unnest()
        if isinstance(condition, exp.And):
            yield from self._steps(condition.left)
            yield from self._steps(condition.right)
        elif isinstance(condition, exp.EQ | exp.NullSafeEQ):
            left, right = self.field(condition.left), self.field(condition.right)
            if not (left and right and self._families.agree(left, right)):
                return
            for start, end in ((left, right), (right, left)):
                # The NULL that an outer join supplies says nothing about the slice.
                if isinstance(condition, exp.EQ) or self.is_plain(start):
                    yield start, end


def _reached(start: set[Field], steps: list[Step]) -> set[Field]:
    reached = set(start)
    while further := {end for begin, end in steps if begin in reached} - reached:
        reached |= further
    return reached


def _own_nodes(select: exp.Select) -> Iterator[exp.Expr]:
    return select.walk(
        prune=lambda node: node is not select and isinstance(node, exp.Select | exp.SetOperation | exp.With)
    )


def _partitions(select: exp.Select) -> Iterator[list[exp.Expr]]:
    """The columns of each window, and of DISTINCT ON: rows that differ in none of them affect each other."""
    for node in _own_nodes(select):
        if isinstance(node, exp.Window) and node.arg_key != "windows":
            yield next(filter(None, (w.args.get("partition_by") for w in (node, *named_windows(node)))), [])
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        yield on.expressions


def _subqueries(select: exp.Select, joins: _Joins) -> Iterator[exp.Select]:
    """Those in expressions and lateral joins, which may refer to the SELECT's own rows."""
    derived = [source.unnest() for source in joins.sources if not isinstance(source, exp.Lateral)]
    for node in _own_nodes(select):
        if isinstance(node, exp.Select) and node is not select and not any(node is source for source in derived):
            yield node
