"""The keys on which MERGE statements join."""

import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from marq_assets.project.names import STAGE_COLUMNS

# A whole procedure is more T-SQL than a parser can be trusted with, so the statement's head is cut out first.
_COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'", re.DOTALL)
_MERGE = re.compile(r"\bmerge\s+(?!join\b)", re.IGNORECASE)
_FIRST_WHEN = re.compile(r"\bwhen\s+(?:not\s+)?matched\b", re.IGNORECASE)
_HINTS = re.compile(r"\b(with|top)\s*\([\w\s,@]*\)(\s*percent\b)?", re.IGNORECASE)
_AUDIT = {column.name for column in STAGE_COLUMNS}


def without_comments(script: str) -> str:
    return _COMMENT_OR_TEXT.sub(lambda found: found[0] if found[0].startswith("'") else " ", script)


def merge_keys(script: str) -> Iterator[tuple[exp.Table, tuple[str, ...]]]:
    """Each MERGE's target, and the target's columns that its ON compares with the incoming row's."""
    code = _COMMENT_OR_TEXT.sub(lambda found: "''" if found[0].startswith("'") else " ", script)
    for statement in _MERGE.split(_HINTS.sub("", code))[1:]:
        try:
            head = _FIRST_WHEN.split(statement, maxsplit=1)[0]
            merge = sqlglot.parse_one(f"merge {head} when matched then delete", read="tsql")
        except SqlglotError:
            continue
        if not (isinstance(merge, exp.Merge) and isinstance(target := merge.this, exp.Table) and merge.args.get("on")):
            continue
        names = (
            column.name.lower()
            for equal in merge.args["on"].find_all(exp.EQ, exp.NullSafeEQ, bfs=False)
            if equal.left.find(exp.Column) and equal.right.find(exp.Column)
            for column in equal.find_all(exp.Column)
            if column.table.lower() == target.alias_or_name.lower()
        )
        if key := tuple(name for name in dict.fromkeys(names) if name not in _AUDIT):
            yield target, key
