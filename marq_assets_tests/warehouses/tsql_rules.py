"""Rules of SQL Server that its parser does not apply, and that PostgreSQL does not have."""

from sqlglot import exp, parse

_AGGREGATES = (exp.Count, exp.Sum, exp.Min, exp.Max, exp.Avg, exp.GroupConcat)


def broken_rules(sql):
    """Each with the number of the server's error."""
    for tree in filter(None, parse(sql, "tsql")):
        for node in tree.walk():
            if isinstance(node, exp.Subquery | exp.CTE) and node.alias and not node.alias_column_names:
                yield from _of_a_derived_table(node.this)
            elif isinstance(node, exp.Create) and node.kind == "VIEW":
                yield from _of_a_derived_table(node.expression)
            elif isinstance(node, exp.Insert) and len(node.expression.expressions) > 1000:
                yield "10738: more than 1000 rows of VALUES"
            elif isinstance(node, _AGGREGATES) and node.find(exp.Select):
                yield "130: an aggregate of a subquery"
            elif isinstance(node, exp.Group) and any(map(_is_constant, node.expressions)):
                yield "164: GROUP BY a constant"
            elif isinstance(node, exp.Order):
                yield from _of_an_order(node)
            elif isinstance(node, exp.Case | exp.Coalesce) and _gives_only_null(node):
                yield "8133: every result is an untyped NULL"


def _of_a_derived_table(query):
    if not isinstance(query, exp.Query):
        return
    names = [column.alias_or_name.lower() for column in query.selects if not column.is_star]
    if not all(isinstance(column, exp.Alias | exp.Column | exp.Star) for column in query.selects):
        yield "8155: a column of a derived table has no name"
    elif len(set(names)) < len(names):
        yield "8156: a derived table has two columns of one name"
    if query.args.get("order") and not (query.args.get("offset") or query.args.get("limit")):
        yield "1033: ORDER BY in a derived table"


def _of_an_order(order):
    keys = [ordered.this for ordered in order.expressions]
    if isinstance(order.parent, exp.Window) and any(map(_is_constant, keys)):
        yield "5309: a window ordered by a constant"
    columns = [key.sql() for key in keys if isinstance(key, exp.Column)]
    if len(set(columns)) < len(columns):
        yield "169: a column occurs twice in ORDER BY"


def _is_constant(node):
    return not node.find(exp.Column, exp.Select)


def _gives_only_null(node):
    if isinstance(node, exp.Coalesce):
        results = [node.this, *node.expressions]
    else:
        results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default") or exp.Null()]
    return all(isinstance(result, exp.Null) for result in results)
