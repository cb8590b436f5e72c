"""The SQL of an engine that marq knows only through sqlglot."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from marq_assets.analysis.rendering.dialect import Dialect, Rendered
from marq_assets.project.errors import ProjectError


class GenericDialect(Dialect):
    def __init__(self, name: str) -> None:
        self.name = self.product = name

    def render(self, query: exp.Query, *_: object, **__: object) -> Rendered:
        try:
            return Rendered("", query.sql(self.name, comments=False, unsupported_level=ErrorLevel.RAISE))
        except UnsupportedError as error:
            raise ProjectError(f"The SELECT cannot be written for this database: {error}. Simplify it.") from None


class SqliteDialect(GenericDialect):
    def __init__(self) -> None:
        self.name, self.product = "sqlite", "SQLite"

    def render(self, query: exp.Query, *_: object, **__: object) -> Rendered:
        """SQLite takes a missing column in double quotes for text, and would fill the column with its own name."""
        query = query.copy()
        for name in query.find_all(exp.Identifier):
            if name.quoted and isinstance(name.parent, exp.Column):
                name.set("this", "`" + name.name.replace("`", "``") + "`")
                name.set("quoted", False)
        return super().render(query)
