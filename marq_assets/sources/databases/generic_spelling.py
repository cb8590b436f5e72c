"""The SQL of an engine that marq knows only through sqlglot."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from marq_assets.dialects import Rendered
from marq_assets.project.errors import ProjectError
from marq_assets.sources.databases.spelling import Spelling


class GenericSpelling(Spelling):
    def render(self, query: exp.Query) -> Rendered:
        try:
            return Rendered("", query.sql(self.dialect, comments=False, unsupported_level=ErrorLevel.RAISE))
        except UnsupportedError as error:
            raise ProjectError(f"The SELECT cannot be written for this database: {error}. Simplify it.") from None


class SqliteSpelling(GenericSpelling):
    def render(self, query: exp.Query) -> Rendered:
        """SQLite takes a missing column in double quotes for text, and would fill the column with its own name."""
        query = query.copy()
        for name in query.find_all(exp.Identifier):
            if name.quoted and isinstance(name.parent, exp.Column):
                name.set("this", "`" + name.name.replace("`", "``") + "`")
                name.set("quoted", False)
        return super().render(query)
