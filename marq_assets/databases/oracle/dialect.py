"""Oracle's SQL."""

from collections.abc import Iterator

from sqlalchemy.dialects.oracle.base import RESERVED_WORDS
from sqlglot import exp

from marq_assets.analysis.rendering.constructs import EVERYWHERE, beyond_plain_sql
from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.databases.oracle.writer import OracleWriter


class OracleDialect(Dialect):
    name, product, reserved_words = "oracle", "Oracle", {word.lower() for word in RESERVED_WORDS}
    writer, constructs = OracleWriter, EVERYWHERE

    def faults(self, node: exp.Expr) -> Iterator[str]:
        match node:
            case exp.Join(method="ASOF"):
                yield "ASOF JOIN is not rendered for Oracle"
            case exp.With(recursive=True):
                yield "a recursive CTE"
            case exp.Cast() if node.to.is_type("time", "timestamptz"):
                yield "marq does not render casts to that type"
        yield from beyond_plain_sql(node)

    def holds_upper_case(self, *, at_source: bool) -> bool:
        return True
