"""From a parsed query to the text that an engine runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from marq_assets.project.names import TableName
from marq_assets.project.queries import DUCKDB, table_references
from marq_assets.project.types import Column


@dataclass(frozen=True)
class Rendered:
    ctes: str  # definitions without the word WITH, where the engine wants them at the start of the statement
    body: str  # a SELECT that may stand in parentheses

    @property
    def sql(self) -> str:
        return f"WITH {self.ctes} {self.body}" if self.ctes else self.body


def render(
    query: exp.Query,
    dialect: str,
    columns: Mapping[TableName, Sequence[Column]] = {},
    read: Callable[[exp.Table], str] | None = None,
    written_in: str = DUCKDB,
) -> Rendered:
    query = query.copy()
    for table in table_references(query) if read else ():
        assert read
        text = read(table)
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
        table.set("this", exp.Var(this=text))
        table.set("db", None)
        table.set("catalog", None)
    if read:
        for column in query.find_all(exp.Column):
            column.set("db", None)
    return Rendered("", query.sql(dialect, comments=False))


def refuse_unsupported(query: exp.Expr, dialect: str, place: str) -> None:
    if dialect != DUCKDB and (unknown := query.find(exp.Anonymous)):
        from marq_assets.project.errors import ProjectError

        raise ProjectError(f'{place}: {unknown.name} cannot be rendered for {dialect}. Set `dialect = "{dialect}"`.')
