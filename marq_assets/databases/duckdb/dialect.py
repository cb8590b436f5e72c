"""DuckDB's SQL, in which table files are written."""

from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS

from marq_assets.analysis.rendering.dialect import Dialect


class DuckDbDialect(Dialect):
    name, product, reserved_words = "duckdb", "DuckDB", RESERVED_WORDS

    def text(self, value: str) -> str:
        return super().text(value).replace("\0", "' || chr(0) || '")  # NUL would end the statement
