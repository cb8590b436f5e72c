"""PostgreSQL's SQL."""

from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS

from marq_assets.analysis.rendering.constructs import IN_WAREHOUSES, constructs_of
from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.databases.postgres.writer import PostgresWriter


class PostgresDialect(Dialect):
    name, product, reserved_words = "postgres", "PostgreSQL", RESERVED_WORDS
    writer, cuts_names_at = PostgresWriter, 63
    constructs = IN_WAREHOUSES | constructs_of({"SplitPart": "this delimiter part_index"})

    def text(self, value: str) -> str:
        """An E string means the same whatever `standard_conforming_strings` is."""
        return "E" + super().text(value.replace("\\", "\\\\")) if "\\" in value else super().text(value)
