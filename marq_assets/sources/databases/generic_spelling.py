"""The SQL of an engine that marq knows only through sqlglot."""

from collections.abc import Callable

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from marq_assets.dialects import Rendered
from marq_assets.project.queries import table_references
from marq_assets.sources.base import SourceError
from marq_assets.sources.databases.spelling import Spelling


class GenericSpelling(Spelling):
    def render(self, query: exp.Query, read: Callable[[exp.Table], str]) -> Rendered:
        query = query.copy()
        for table in table_references(query):
            stored = exp.to_table(read(table), dialect=self.dialect)
            table.set("db", stored.args.get("db"))
            table.set("catalog", stored.args.get("catalog"))
        try:
            return Rendered(
                "", self._mended(query).sql(self.dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
            )
        except UnsupportedError as error:
            raise SourceError(f"the SELECT cannot be written for this database: {error}. Simplify it.") from None

    def _mended(self, query: exp.Query) -> exp.Query:
        return query

    def folded(self, name: str) -> str:
        return name  # SQLAlchemy folds names as each engine needs


class SqliteSpelling(GenericSpelling):
    def _mended(self, query: exp.Query) -> exp.Query:
        """SQLite takes a missing column in double quotes for text, and would fill the column with its own name."""
        for name in query.find_all(exp.Identifier):
            if name.quoted and isinstance(name.parent, exp.Column):
                name.set("this", "`" + name.name.replace("`", "``") + "`")
                name.set("quoted", False)
        return query
