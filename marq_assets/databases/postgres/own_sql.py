"""Judges a query in PostgreSQL's own SQL by the server's catalogue of functions."""

from itertools import pairwise

import sqlglot
from sqlglot import TokenType

from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.own_sql import OwnSql

# Only "stable", since they spell values by the session's settings, which marq fixes.
_SPELLING = "concat|concat_ws|format|to_char|to_date|to_number|array_to_string|(to_|row_to_)?jsonb?(_build_.*|_agg)?"
_CLOCK_WORDS = {"now", "today", "tomorrow", "yesterday"}
_BARE = {"current_catalog", "current_role", "current_schema", "current_time", "current_timestamp", "current_user"}
_BARE |= {"localtime", "localtimestamp", "session_user", "user"}


class PostgresOwnSql(OwnSql[Warehouse]):
    def untracked(self, query: str) -> list[str]:
        """A function of the site's own may be replaced at any time, whatever it is declared to be."""
        tokens = sqlglot.tokenize(query, read=self.sql.dialect.name)
        called = {name.text.lower() for name, after in pairwise(tokens) if after.token_type is TokenType.L_PAREN}
        doubtful = self.warehouse.rows(
            f"select proname from pg_proc where lower(proname) in ({', '.join(map(self.sql.text, ['', *called]))}) "
            "group by proname having bool_or(pronamespace <> 'pg_catalog'::regnamespace or provolatile = 'v') "
            f"or not (bool_or(provolatile = 'i') or proname ~ '^({_SPELLING})$') order by proname"
        )
        written = [query[token.start : token.end + 1].lower() for token in tokens]
        words = (word for word in written if word in _BARE or (word[:1] == "'" and word.strip("' ") in _CLOCK_WORDS))
        return [*(f"{name}()" for (name,) in doubtful), *dict.fromkeys(words)]
