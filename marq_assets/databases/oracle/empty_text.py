"""Oracle takes '' for NULL, so no stored text is empty, and no comparison with '' is true."""

from sqlglot import exp

from marq_assets.project.queries import DUCKDB, cte_of


def without_empty_text(query: exp.Query) -> list[str]:
    """Puts each test for '' in a form that gives DuckDB's answer. Gives a warning for each '' that remains."""
    warnings = []
    for empty in [node for node in query.find_all(exp.Literal) if node.is_string and not node.name]:
        if empty.root() is query.root() and not (_is_harmless(empty) or _rewritten(empty, query)):
            place = empty.parent.sql(DUCKDB, comments=False) if empty.parent else "''"
            warnings.append(
                f"Oracle takes '' for NULL, so `{place[:80]}` may not give DuckDB's answer there. "
                "Use IS NULL or a blank instead, or move it into a model."
            )
    return warnings


def _is_harmless(empty: exp.Expr) -> bool:
    """Where NULL does on Oracle what '' does on DuckDB."""
    holder = empty.parent
    if isinstance(holder, exp.Nullif | exp.Replace):
        return empty is not holder.this
    return isinstance(holder, exp.DPipe | exp.Concat)


def _rewritten(empty: exp.Expr, query: exp.Query) -> bool:
    test = empty.parent
    if isinstance(test, exp.Coalesce) and test.expressions == [empty]:
        test = test.parent
    if not isinstance(test, exp.EQ | exp.NEQ) or not (sides := _sides_beside_empty(test)):
        return False
    value, is_equal = sides[0].unnest(), isinstance(test, exp.EQ)
    if isinstance(value, exp.Coalesce) and value.expressions == [exp.Literal.string("")]:
        if not _stored_column(value.this, query):
            return False
        answer: exp.Expr = value.this.copy().is_(exp.null())
        test.replace(exp.paren(answer if is_equal else exp.not_(answer)))
        return True
    if not (column := _stored_column(value, query)):
        return False
    cases = exp.case().when(exp.not_(value.copy().is_(exp.null())), exp.Boolean(this=not is_equal))
    test.replace(cases.when(exp.not_(column.copy().is_(exp.null())), exp.Boolean(this=is_equal)))
    return True


def _sides_beside_empty(test: exp.Binary) -> list[exp.Expr]:
    others = [side for side in (test.left, test.right) if side != exp.Literal.string("")]
    return others if len(others) == 1 else []


def _stored_column(value: exp.Expr, query: exp.Query) -> exp.Column | None:
    """The column of a table that is the value, or is trimmed to give it. A computed one may be empty on DuckDB."""
    column = value.this if isinstance(value, exp.Trim) else value
    if not isinstance(column, exp.Column) or any(map(cte_of, query.find_all(exp.Table))):
        return None
    derived = any(isinstance(part.this, exp.Subquery) for part in query.find_all(exp.From, exp.Join))
    aliases = (alias for alias in query.find_all(exp.Alias) if not isinstance(alias.this, exp.Column))
    return None if derived or any(alias.alias.lower() == column.name.lower() for alias in aliases) else column
