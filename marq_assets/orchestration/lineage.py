"""Which upstream columns each of a model's columns is made from.

It reads the tree as it is, which takes a tenth of the time of sqlglot's own lineage: that copies and qualifies it.
"""

from collections.abc import Iterator

from sqlglot import exp

from marq_assets.project.headers import DimensionHeader
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import cte_of, name_of
from marq_assets.project.tables import Model, Table

Origins = set[tuple[TableName, str]]
Columns = dict[str, Origins]


def column_lineage(project: Project, table: Table) -> Columns:
    if not isinstance(table, Model):
        return {}
    lineage = _Tracer(project).columns(table.query)
    if isinstance(table.header, DimensionHeader) and table.header.effective:
        lineage["effective_from"] = lineage["effective_to"] = lineage.get(table.header.effective, set())
    for name, lookup in table.lookups.items():
        dimension = project.tables[TableName.parse(lookup.dimension)]
        codes = (lineage.get(column, set()) for column in (*lookup.on, lookup.at) if column)
        lineage[name] = {(dimension.name, dimension.columns[0])}.union(*codes)
    return {name: lineage[name] for name in table.columns if name in lineage}


class _Tracer:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._ctes: dict[int, Columns] = {}

    def columns(self, query: exp.Expr, outer: dict[str, Columns] | None = None) -> Columns:
        """`outer` has the tables of the queries around this one, by alias."""
        if isinstance(query, exp.Subquery | exp.Lateral):
            return self.columns(query.this, outer)
        if isinstance(query, exp.SetOperation):
            left, right = self.columns(query.this, outer), self.columns(query.expression, outer)
            if query.args.get("by_name"):
                return {name: left.get(name, set()) | right.get(name, set()) for name in left | right}
            beside = dict(zip(left, right.values(), strict=False)) if isinstance(query, exp.Union) else {}
            return {name: origins | beside.get(name, set()) for name, origins in left.items()}
        if isinstance(query, exp.Table):
            return self._of_table(query)
        return self._of_select(query, outer or {}) if isinstance(query, exp.Select) else {}

    def _of_table(self, table: exp.Table) -> Columns:
        if cte := cte_of(table):
            if id(cte) not in self._ctes:
                self._ctes[id(cte)] = {}  # a recursive one meets itself
                self._ctes[id(cte)] = _renamed(self.columns(cte.this), cte)
            return self._ctes[id(cte)]
        name = name_of(table)
        known = self._project.columns_of(name) if name.owner in self._project.tables else ()
        return {column: {(name.owner, column)} for column in known}

    def _of_select(self, select: exp.Select, outer: dict[str, Columns]) -> Columns:
        tables: dict[str, Columns] = {}
        for clause in filter(None, (select.args.get("from_"), *select.args.get("joins", ()))):
            source = clause.this
            tables[source.alias_or_name.lower()] = _renamed(self.columns(source, _within(tables, outer)), source)
        windows = {window.name.lower(): window for window in select.args.get("windows", ())}
        result: Columns = {}
        for place, column in enumerate(select.selects):
            if isinstance(column, exp.Star) or (isinstance(column.this, exp.Star) and isinstance(column, exp.Column)):
                starred = (
                    tables.values() if isinstance(column, exp.Star) else [tables.get(column.text("table").lower(), {})]
                )
                result |= {name: origins for table in starred for name, origins in table.items() if name not in result}
                continue
            named = (windows[w.alias.lower()] for w in column.find_all(exp.Window) if w.alias.lower() in windows)
            visible = _within(tables | {" own": result}, outer)  # a column may reuse an alias before it
            name = column.alias_or_name.lower()
            result[name if name and name not in result else f" {place}"] = {
                o for part in (column, *named) for o in self._origins(part, visible)
            }
        return result

    def _origins(self, expression: exp.Expr, tables: dict[str, Columns]) -> Iterator[tuple[TableName, str]]:
        for node in expression.walk(prune=lambda node: isinstance(node, exp.Query)):
            if isinstance(node, exp.Query):
                yield from (origin for origins in self.columns(node, tables).values() for origin in origins)
            elif isinstance(node, exp.Column):
                name = node.name.lower()
                among = [tables.get(node.table.lower(), {})] if node.table else tables.values()
                yield from next((table[name] for table in among if name in table), ())


def _within(inner: dict[str, Columns], outer: dict[str, Columns]) -> dict[str, Columns]:
    """The inner tables come first, and hide outer ones of the same name."""
    return inner | {alias: columns for alias, columns in outer.items() if alias not in inner}


def _renamed(columns: Columns, source: exp.Expr) -> Columns:
    names = [name.lower() for name in source.alias_column_names]
    return dict(zip([*names, *list(columns)[len(names) :]], columns.values(), strict=False))
