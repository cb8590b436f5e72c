"""Spells out what DuckDB lets a query leave unsaid: which table a column is of, and what a name or a star means."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from marq_assets.analysis.rendering.constructs import is_recursive, quoted
from marq_assets.analysis.rendering.series import spell_out_series
from marq_assets.analysis.trees import (
    Names,
    Unsupported,
    branches,
    build,
    conjuncts,
    derived,
    drop_parentheses,
    innermost_first,
    is_comma,
    is_constant,
    is_within,
    move,
    named,
    own_nodes,
    select_from,
    sources,
    whole_number,
)
from marq_assets.project.names import TableName
from marq_assets.project.queries import DUCKDB, name_of, table_references
from marq_assets.project.types import Column

STORED = "marq_stored"  # in a Table's meta: it is no CTE
EXACT = "marq_exact"  # in an Identifier's meta: the letter case in which it was quoted
_ANY_TABLE = "marq_any_table"


def resolved(query: exp.Query, columns: Mapping[TableName, Sequence[Column]], names: Names) -> exp.Select:
    """One SELECT that holds every CTE, in which each column names its table and each projection has an alias."""
    for identifier in query.find_all(exp.Identifier):
        if identifier.quoted:
            identifier.meta[EXACT] = identifier.name
        identifier.set("this", identifier.name.lower())
    for table in table_references(query):
        table.meta[STORED] = True
    stored = {name_of(table) for table in table_references(query)}
    drop_parentheses(query)
    select = _with_plain_structure(query, names)
    spell_out_series(select, names)
    for each in innermost_first(select):
        if (first := next(iter(sources(each)), None)) and first.args.get(
            "joins"
        ):  # as in a query that starts with FROM
            move("joins", first, each)
        _inline_windows(each)
        _cross_commas(each)
        _mark_asof_using(each)
        if not stored <= columns.keys():
            _expand_evident_aliases(each)
            _leave_to_the_engine(each)
    select = _qualified(select, stored, columns)
    for column in select.find_all(exp.Column):
        if column.table == _ANY_TABLE:
            column.set("table", None)
    drop_parentheses(select)
    for each in innermost_first(select):
        _name_subqueries(each)
        _finish_asof_using(each)
        _forget_filtering_tables(each)
        if stored <= columns.keys():
            _expand_aliases_in_order(each)
        _spell_out_keys(each)
    for cte in select.ctes:
        for column in cte.find_all(exp.Column):
            source = source_of(column)
            if column.table and not (source and source.find_ancestor(exp.CTE) is cte):
                raise Unsupported(f"{quoted(column)} in a CTE that reads no table of that name")
    return select


def _qualified(select: exp.Select, stored: set[TableName], columns: Mapping[TableName, Sequence[Column]]) -> exp.Select:
    schema: dict[str, dict[str, object]] = {}
    for name in stored & columns.keys():
        schema.setdefault(name.schema, {})[name.table] = {column.name: "unknown" for column in columns[name]}
    try:
        return qualify(
            select,
            dialect=DUCKDB,
            schema=dict(schema),
            expand_alias_refs=stored <= columns.keys(),
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
    except SqlglotError as error:
        raise Unsupported(f"a name that it cannot trace ({error})") from None


def _with_plain_structure(query: exp.Query, names: Names) -> exp.Select:
    """Only a SELECT is sorted or limited, a set operation has no parentheses, and there is one WITH."""
    _make_cte_names_unique(query, names)
    ctes = list(_taken_ctes(query))
    top = query.unnest().pop()
    if not isinstance(top, exp.Select):
        top = select_from(derived(operation := top, names.new("result")), [exp.Star()])
        move("order limit offset", operation, top)
    if ctes:
        top.set("with_", exp.With(expressions=ctes, recursive=True))
        top.args["with_"].set("recursive", any(map(is_recursive, ctes)))
    for operation in list(top.find_all(exp.SetOperation)):
        for side in (operation.this, operation.expression):
            if isinstance(side, exp.Subquery):
                side.replace(select_from(derived(side.this, names.new("branch")), [exp.Star()]))
        if any(operation.args.get(clause) for clause in ("order", "limit", "offset")):
            sorter = operation.replace(exp.Select(expressions=[exp.Star()]))
            sorter.set("from_", exp.From(this=derived(operation, names.new("unsorted"))))
            move("order limit offset", operation, sorter)
    return top


def _make_cte_names_unique(query: exp.Query, names: Names) -> None:
    taken = {table.name for table in query.find_all(exp.Table) if table.meta.get(STORED) and not table.db}
    for clause in list(query.find_all(exp.With))[::-1]:
        for position, cte in enumerate(clause.expressions):
            if cte.alias in taken and clause.parent:
                earlier = clause.expressions[: position + (not is_recursive(cte))]
                blind = {id(table) for other in earlier for table in other.find_all(exp.Table)}
                _rename(cte, names.new(cte.alias), [t for t in clause.parent.find_all(exp.Table) if id(t) not in blind])
            taken.add(cte.alias)


def _rename(cte: exp.CTE, name: str, readers: list[exp.Table]) -> None:
    for table in readers:
        if table.name == cte.alias and not table.meta.get(STORED) and not _is_shadowed(table, cte):
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("this", exp.to_identifier(name))
    cte.args["alias"].set("this", exp.to_identifier(name))


def _is_shadowed(table: exp.Table, cte: exp.CTE) -> bool:
    """Whether a CTE of the same name stands between this reader and that CTE."""
    node: exp.Expr = table
    while node.parent and node.parent is not cte.parent and node.parent.args.get("with_") is not cte.parent:
        if isinstance(node.parent, exp.With):
            visible = node.parent.expressions[: (node.index or 0) + node.parent.recursive]
        else:
            visible = node.parent.ctes if isinstance(node.parent, exp.Query) and node.arg_key != "with_" else []
        if any(other.alias == cte.alias for other in visible):
            return True
        node = node.parent
    return False


def _taken_ctes(node: exp.Expr) -> Iterator[exp.CTE]:
    """Takes out every CTE, each after those that it can read."""
    while clause := node.find(exp.With):
        for cte in clause.pop().expressions:
            yield from _taken_ctes(cte)
            cte.set("materialized", None)
            yield cte


def _inline_windows(select: exp.Select) -> None:
    defined = {window.name: window for window in select.args.get("windows") or ()}
    select.set("windows", None)
    for window in own_nodes(select) if defined else ():
        while isinstance(window, exp.Window) and (base := defined.get(window.alias)):
            base = base.copy()
            for part in ("partition_by", "order", "spec"):
                window.set(part, window.args.get(part) or base.args.get(part))
            window.set("alias", base.args.get("alias") if base.alias != base.name else None)


def _cross_commas(select: exp.Select) -> None:
    """DuckDB lets an ON read the tables before a comma. Where it means the same, the comma becomes CROSS JOIN."""
    joins = select.args.get("joins") or []
    for place, join in enumerate(joins):
        later = [other for other in joins[place:] if not is_comma(other)]
        if is_comma(join) and later and all(j.args.get("on") and j.side in ("", "LEFT") for j in later):
            join.set("kind", "CROSS")


def _forget_filtering_tables(select: exp.Select) -> None:
    """For a later USING, sqlglot also takes the column of a semi or anti join's table, which gives none."""
    for join in (join for join in select.args.get("joins", ()) if join.is_semi_or_anti_join):
        for column in [node for node in select.find_all(exp.Column) if source_of(node) is join.this]:
            if isinstance(merged := column.parent, exp.Coalesce) and not is_within(column, join):
                first, *others = (part for part in (merged.this, *merged.expressions) if part is not column)
                merged.replace(exp.Coalesce(this=first, expressions=others) if others else first)


def _name_subqueries(select: exp.Select) -> None:
    for projection in select.selects:
        if isinstance(projection, exp.Subquery):
            projection.replace(named(exp.Subquery(this=projection.this), projection.alias))


def _mark_asof_using(select: exp.Select) -> None:
    for join in select.args.get("joins", ()):
        join.meta["asof_using"] = join.method == "ASOF" and bool(join.args.get("using"))


def _finish_asof_using(select: exp.Select) -> None:
    for join in select.args.get("joins", ()):
        if join.meta.get("asof_using"):  # its last column is the time
            last = conjuncts(join.args["on"])[-1]
            last.replace(exp.GTE(this=last.this, expression=last.expression))
        if join.method == "NATURAL":
            raise Unsupported("a NATURAL JOIN of tables that it knows no common column of")


def _expand_evident_aliases(select: exp.Select) -> None:
    """With a table's columns unknown, a name in a clause after WHERE is an alias, unless used as a column before."""
    late = [select.args[key] for key in ("group", "having", "qualify", "order", "distinct") if select.args.get(key)]
    early = [part for part in select.iter_expressions() if part.arg_key in ("expressions", "where", "joins")]
    columns = {node.name for part in early for node in own_nodes(part) if isinstance(node, exp.Column)}
    aliases = {part.alias: part.this for part in select.selects if part.alias and part.alias not in columns}
    for node in (node for clause in late for node in own_nodes(clause)):
        is_free = isinstance(node, exp.Column) and not node.table and not _is_bare_key(node)
        if is_free and not is_constant(aliases.get(node.name, exp.null())):
            node.replace(aliases[node.name].copy())


def _leave_to_the_engine(select: exp.Select) -> None:
    """sqlglot gives up on a bare name in a subquery that may be of an unknown table, so it is kept from looking."""
    if not select.find_ancestor(exp.Condition, exp.Alias, exp.Where, exp.Having, exp.Ordered):
        return
    for node in own_nodes(select):
        if isinstance(node, exp.Column) and not node.table and not _is_bare_key(node):
            node.set("table", exp.to_identifier(_ANY_TABLE))


def _is_bare_key(column: exp.Column) -> bool:
    """Here a name means an alias before a column."""
    holder = column.parent.parent if isinstance(column.parent, exp.Ordered | exp.Tuple) else None
    return holder is not None and isinstance(holder.parent, exp.Select) and column.name in holder.parent.named_selects


def _expand_aliases_in_order(select: exp.Select) -> None:
    """sqlglot leaves an alias in a sort key as it is, but other engines take one only as the whole key."""
    aliases = {projection.alias: projection.this for projection in select.selects}
    for node in own_nodes(order) if (order := select.args.get("order")) else ():
        if isinstance(node, exp.Column) and not node.table and node.name in aliases and not _is_bare_key(node):
            node.replace(aliases[node.name].copy())


def _spell_out_keys(select: exp.Select) -> None:
    """GROUP BY, ORDER BY and DISTINCT ON hold expressions: no positions, aliases, constants or ALL."""
    values = [projection.unalias() for projection in select.selects]
    by_name = dict(zip((projection.alias_or_name for projection in select.selects), values, strict=True))

    def meant(key: exp.Expr) -> exp.Expr:
        if key.is_int and 0 < (position := whole_number(key) or 0) <= len(values):
            return values[position - 1].copy()
        return by_name.get(key.name, key).copy() if isinstance(key, exp.Column) and not key.table else key

    if group := select.args.get("group"):
        keys = [v.copy() for v in values if not _aggregates(v)] if group.args.get("all") else group.expressions
        varying = [meant(key) if key.is_int else key for key in keys if not is_constant(meant(key))]
        select.set("group", exp.Group(expressions=varying) if varying else None)
        if keys and not varying and not group.args.get("all"):  # a constant key still gives no row for no rows
            select.having(build("count(*) > 0"), copy=False)
    if order := select.args.get("order"):
        first = order.expressions[0]
        if isinstance(first.this, exp.Var):
            order.set("expressions", [exp.Ordered(**first.args | {"this": value.copy()}) for value in values])
        else:
            for ordered in order.expressions:
                ordered.set("this", meant(ordered.this))
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        on.set("expressions", [meant(key) for key in on.expressions])


def _aggregates(value: exp.Expr) -> bool:
    return any(isinstance(node, exp.AggFunc | exp.Window | exp.Grouping) for node in own_nodes(value))


def source_of(column: exp.Column) -> exp.Expr | None:
    """The table, subquery or VALUES that a column is read from."""
    select = column.parent_select
    while select:
        if found := next((source for source in sources(select) if source.alias_or_name == column.table), None):
            return found
        select = select.parent_select
    return None


def output_names(query: exp.Expr) -> list[str]:
    return [projection.alias_or_name for projection in next(branches(query)).selects]
