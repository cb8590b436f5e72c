"""PostgreSQL's SQL."""

from collections.abc import Iterator

from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS
from sqlglot import exp

from marq_assets.analysis.rendering.constructs import IN_WAREHOUSES, constructs_of
from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.analysis.trees import is_constant
from marq_assets.databases.postgres.writer import PostgresWriter


class PostgresDialect(Dialect):
    name, product, reserved_words = "postgres", "PostgreSQL", RESERVED_WORDS
    writer, cuts_names_at = PostgresWriter, 63
    constructs = IN_WAREHOUSES | constructs_of({"SplitPart": "this delimiter part_index"})

    def faults(self, node: exp.Expr) -> Iterator[str]:
        on = node.args.get("on") if isinstance(node, exp.Join) and node.side == "FULL" else None
        if on and not is_constant(on) and not on.find(exp.EQ, exp.Not, exp.In):
            yield "a FULL JOIN needs an `=` between its sides"

    def text(self, value: str) -> str:
        """An E string means the same whatever `standard_conforming_strings` is."""
        return "E" + super().text(value.replace("\\", "\\\\")) if "\\" in value else super().text(value)
