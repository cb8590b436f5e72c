"""SQL Server's SQL."""

import re
from collections.abc import Iterator

from sqlalchemy.dialects.mssql.base import RESERVED_WORDS
from sqlglot import exp

from marq_assets.analysis.rendering.constructs import IN_WAREHOUSES, beyond_plain_sql
from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.databases.sqlserver.writer import TsqlWriter


class SqlServerDialect(Dialect):
    name, product, reserved_words = "tsql", "SQL Server", RESERVED_WORDS
    writer, constructs = TsqlWriter, IN_WAREHOUSES
    hoists_ctes = True

    def text(self, value: str) -> str:
        # T-SQL drops a backslash and the line break after it; a second pair leaves the first standing.
        kept = re.sub(r"\\\r?\n", lambda pair: f"\\{pair[0]}{pair[0][1:]}", super().text(value))
        return "N" + kept.replace("\0", "' + nchar(0) + N'")  # NUL would end the statement

    def faults(self, node: exp.Expr) -> Iterator[str]:
        return beyond_plain_sql(node)

    def holds_upper_case(self, *, at_source: bool) -> bool:
        return at_source  # PeopleSoft's databases tell case apart, and hold their names as Oracle does
