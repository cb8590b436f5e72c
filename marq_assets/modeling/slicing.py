"""Which of a query's tables can be narrowed to some slices without changing those slices' rows.

A filter on output columns is pushed down through the query wherever that is provably safe. A table that it reaches
on every slice column is *tied*: a slice's rows depend on none but that table's rows with the same values.
"""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from marq_assets.project.names import TableName
from marq_assets.project.queries import cte_of, qualified, table_references

LEAF = "marq_leaf"  # in a table node's meta: its number among the query's stored tables
_WRITTEN = "marq_written"
Field = tuple[str, str]  # a source's alias, and a column of it
Demand = tuple[str, ...]  # one column for each of the slice's


def tied_leaves(
    query: exp.Query, slice_: Sequence[str], columns: Mapping[TableName, Sequence[str]], dialect: str
) -> dict[int, Demand]:
    """For each tied table, by its LEAF number, its columns that hold the slice."""
    if not slice_ or query.find(exp.Collate):
        return {}
    try:
        tree = qualified(_with_own_coalesces_marked(query), columns, dialect)
    except SqlglotError:
        return {}
    pushing = _Pushdown()
    pushing.into(tree, tuple(slice_))
    return {t.meta[LEAF]: pushing.demands[id(t)] for t in table_references(tree) if id(t) in pushing.demands}


def _with_own_coalesces_marked(query: exp.Query) -> exp.Query:
    marked = query.copy()
    for coalesce in marked.find_all(exp.Coalesce):
        coalesce.meta[_WRITTEN] = True
    return marked


class _Pushdown:
    def __init__(self) -> None:
        self.demands: dict[int, Demand] = {}  # by the id of a table node, stored or CTE

    def into(self, query: exp.Expr, wanted: Demand, names: Sequence[str] = ()) -> None:
        """`names` are the query's output columns, where its user renames them."""
        if not isinstance(query, exp.Query) or query.args.get("limit") or query.args.get("offset"):
            return
        outputs = [name.lower() for name in (*names, *query.named_selects[len(names) :])]
        if "*" in outputs or any(outputs.count(name) != 1 for name in wanted):
            return
        if isinstance(query, exp.Subquery):
            self.into(query.this, wanted, outputs)
        elif isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            for side in (query.left, query.right):
                self.into(side, wanted, outputs)
        elif isinstance(query, exp.Select):
            self._into_select(query, [query.selects[outputs.index(name)].unalias() for name in wanted])
        self._into_ctes(query)

    def _into_ctes(self, query: exp.Query) -> None:
        if query.ctes and query.args["with_"].args.get("recursive"):
            return
        for cte in reversed(query.ctes):
            asked = {self.demands.get(id(table)) for table in query.find_all(exp.Table) if cte_of(table) is cte}
            if len(asked) == 1 and (wanted := asked.pop()):
                self.into(cte.this, wanted, cte.alias_column_names)

    def _into_select(self, select: exp.Select, outputs: list[exp.Expr]) -> None:
        joins = _Joins.of(select)
        origins = [_field(output) for output in outputs]
        group = select.args.get("group")
        if not joins or (group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets)):
            return
        tied = []
        for origin in origins:
            if not origin or origin[0] not in joins.plain:
                return
            equal = _reached({origin}, joins.equalities)
            if not all(equal.intersection(map(_field, partition)) for partition in _partitions(select)):
                return
            tied.append(_reached(equal, joins.equalities + joins.implications))
        self._into_sources(select, joins, tied)

    def _into_sources(self, select: exp.Select, joins: "_Joins", tied: list[set[Field]]) -> None:
        for alias, source in joins.sources.items():
            found = [min((column for owner, column in fields if owner == alias), default="") for fields in tied]
            if not all(found) or source.args.get("pivots") or source.args.get("joins"):
                continue
            if isinstance(source, exp.Subquery):
                self.into(source.this, tuple(found), source.alias_column_names)
            elif isinstance(source, exp.Table) and not source.alias_column_names:
                self.demands[id(source)] = tuple(found)
        for inner in _subqueries(select, joins):
            self._into_correlated(inner, tied)

    def _into_correlated(self, select: exp.Select, outer: list[set[Field]]) -> None:
        """All that a subquery does comes after its WHERE, so an equality there with a tied outer column is enough."""
        if joins := _Joins.of(select):
            visible = [{field for field in fields if field[0] not in joins.sources} for fields in outer]
            self._into_sources(
                select, joins, [_reached(fields, joins.equalities + joins.implications) for fields in visible]
            )
            self._into_ctes(select)


class _Joins:
    """A SELECT's sources, and along which of its conditions a filter may travel."""

    def __init__(self) -> None:
        self.sources: dict[str, exp.Expr] = {}
        self.plain: set[str] = set()  # sources that lose nothing but their own rows when they are filtered
        self.equalities: list[tuple[Field, Field]] = []  # true of every joined row
        self.implications: list[tuple[Field, Field]] = []  # into an outer, asof, semi or anti join's right side

    @classmethod
    def of(cls, select: exp.Select) -> "_Joins | None":
        found, joins = cls(), select.args.get("joins") or []
        if not select.args.get("from_") or select.args.get("laterals") or select.args.get("connect"):
            return None
        if any(join.side in ("RIGHT", "FULL") or join.method not in ("", "ASOF") for join in joins):
            return None
        first = select.args["from_"].this
        found.sources = {source.alias_or_name.lower(): source for source in (first, *(join.this for join in joins))}
        special = {j.this.alias_or_name.lower(): j for j in joins if j.side or j.method or j.kind in ("SEMI", "ANTI")}
        found.plain = {
            alias for alias, source in found.sources.items() if not isinstance(source, exp.Lateral)
        } - special.keys()
        where = select.args.get("where")
        inner = [join.args.get("on") for join in joins if join.this.alias_or_name.lower() not in special]
        for condition in (where and where.this, *inner):
            found.equalities += [pair for pair in found._pairs(condition) if pair[1][0] in found.plain]
        for alias, join in special.items():
            found.implications += [
                pair for pair in found._pairs(join.args.get("on")) if pair[1][0] == alias != pair[0][0]
            ]
        return found

    def _pairs(self, condition: exp.Expr | None) -> Iterator[tuple[Field, Field]]:
        condition = condition and condition.unnest()
        if isinstance(condition, exp.And):
            yield from self._pairs(condition.left)
            yield from self._pairs(condition.right)
        elif isinstance(condition, exp.EQ | exp.NullSafeEQ):
            left, right = _field(condition.left), _field(condition.right)
            for start, end in ((left, right), (right, left)):
                # The NULL that an outer join supplies says nothing about the slice.
                if start and end and (isinstance(condition, exp.EQ) or start[0] in self.plain):
                    yield start, end


def _field(node: exp.Expr) -> Field | None:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Coalesce) and not node.meta.get(_WRITTEN):
        node = node.this  # a column of USING: with no right or full join, it is the left one's
    return (node.table.lower(), node.name.lower()) if isinstance(node, exp.Column) and node.table else None


def _reached(start: set[Field], steps: list[tuple[Field, Field]]) -> set[Field]:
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
    named = {window.name.lower(): window for window in select.args.get("windows") or ()}
    for node in _own_nodes(select):
        if isinstance(node, exp.Window) and node.arg_key != "windows":
            window, unused = node, dict(named)
            while not window.args.get("partition_by") and window.alias.lower() in unused:
                window = unused.pop(window.alias.lower())
            yield window.args.get("partition_by") or []
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        yield on.expressions


def _subqueries(select: exp.Select, joins: _Joins) -> Iterator[exp.Select]:
    """Those in expressions and lateral joins, which may refer to the SELECT's own rows."""
    derived = [source.unnest() for source in joins.sources.values() if not isinstance(source, exp.Lateral)]
    for node in _own_nodes(select):
        if isinstance(node, exp.Select) and node is not select and not any(node is source for source in derived):
            yield node
