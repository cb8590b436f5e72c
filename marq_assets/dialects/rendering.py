"""From a parsed query to the text that an engine runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from marq_assets.dialects.constructs import check_constructs
from marq_assets.dialects.equivalents import simplify
from marq_assets.dialects.oracle import OracleWriter
from marq_assets.dialects.postgres import PostgresWriter
from marq_assets.dialects.reshaping import reshape
from marq_assets.dialects.resolution import resolved
from marq_assets.dialects.synonyms import replace_synonyms
from marq_assets.dialects.trees import Names, Unsupported, branches
from marq_assets.dialects.tsql import TsqlWriter
from marq_assets.dialects.writer import STAND_IN, Writer
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import TableName
from marq_assets.project.queries import DUCKDB, table_references
from marq_assets.project.types import Column

_WRITERS: dict[str, type[Writer]] = {"postgres": PostgresWriter, "tsql": TsqlWriter, "oracle": OracleWriter}
_PRODUCTS = {DUCKDB: "DuckDB", "postgres": "PostgreSQL", "tsql": "SQL Server", "oracle": "Oracle"}


@dataclass(frozen=True)
class Rendered:
    ctes: str  # definitions without the word WITH, where the engine wants them at the start of the statement
    body: str  # a SELECT that may stand in parentheses

    @property
    def sql(self) -> str:
        return f"WITH {self.ctes} {self.body}" if self.ctes else self.body


def render(
    query: exp.Query,
    dialect: str,
    columns: Mapping[TableName, Sequence[Column]] = {},
    read: Callable[[exp.Table], str] | None = None,
    written_in: str = DUCKDB,
) -> Rendered:
    """The query for an engine, with its output columns in lower case. The query itself is left as it is.

    `columns` are those of the stored tables. `read` gives the SQL that stands in for each reference to one.
    Raises ProjectError for what cannot be rendered; that message names no file.
    """
    query = query.copy()
    # PeopleSoft's SQL Server databases tell case apart, and hold their names in upper case as Oracle does.
    upper_case = written_in == DUCKDB and (dialect == "oracle" or (dialect == "tsql" and not columns))
    for table in table_references(query):
        if upper_case and not table.this.quoted:
            table.this.set("this", table.name.upper())
        if read:
            table.meta[STAND_IN] = read(table)
    if written_in == dialect:
        return _as_written(query, dialect)
    if written_in != DUCKDB:
        raise ProjectError(
            f'This SELECT has `dialect = "{written_in}"`, so it cannot run on {_PRODUCTS.get(dialect, dialect)}. '
            "Write it in DuckDB's SQL, and remove `dialect`."
        )
    try:
        if dialect not in _WRITERS:
            return _as_written(query, dialect)
        replace_synonyms(query)
        check_constructs(query, dialect)
        return _translated(query, dialect, columns, upper_case)
    except Unsupported as construct:
        raise ProjectError(_refusal(construct, dialect)) from None
    except RecursionError:
        raise ProjectError("An expression of this SELECT is nested too deeply. Compute it in steps.") from None


def refuse_unsupported(query: exp.Expr, dialect: str, place: str) -> None:
    """Raises ProjectError for a construct that marq does not render for this engine. Needs no types."""
    try:
        if dialect in _WRITERS:
            replace_synonyms(query := exp.Paren(this=query.copy()))  # so that the whole can be replaced too
            check_constructs(query, dialect)
    except Unsupported as construct:
        raise ProjectError(f"{place}: {_refusal(construct, dialect)}") from None


def _refusal(construct: Unsupported, dialect: str) -> str:
    product = _PRODUCTS[dialect]
    return (
        f"marq cannot render {construct} faithfully for {product}. Say it with the constructs in docs/sql.md, "
        f'or set `dialect = "{dialect}"` and write the SELECT in {product}\'s own SQL.'
    )


def _translated(
    query: exp.Query, dialect: str, columns: Mapping[TableName, Sequence[Column]], upper_case: bool
) -> Rendered:
    names = Names(query)
    select = resolved(query, columns, names)
    reshape(select, names)
    simplify(select)
    writer = _WRITERS[dialect](select, columns, upper_case)
    if dialect != "tsql":
        return Rendered("", writer.sql(select))
    ctes = ", ".join(map(writer.sql, select.ctes))
    select.set("with_", None)
    return Rendered(ctes, writer.sql(select))


def _as_written(query: exp.Query, dialect: str) -> Rendered:
    _put_in_stand_ins(query)
    _lower_output_names(query)
    ctes = ""
    if dialect == "tsql":
        ctes = ", ".join(cte.sql(dialect, comments=False) for cte in query.ctes)
        query.set("with_", None)
        if query.args.get("order") and not (query.args.get("limit") or query.args.get("offset")):
            query.offset(0, copy=False)
    return Rendered(ctes, query.sql(dialect, comments=False, copy=False))


def _put_in_stand_ins(query: exp.Query) -> None:
    replaced = [table for table in query.find_all(exp.Table) if STAND_IN in table.meta]
    for table in replaced:
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
        for part, value in {"this": exp.Var(this=table.meta[STAND_IN]), "db": None, "catalog": None}.items():
            table.set(part, value)
    aliases = {table.alias.lower() for table in replaced}
    for column in query.find_all(exp.Column):
        if column.db and column.table.lower() in aliases:
            column.set("db", None)
            column.set("catalog", None)


def _lower_output_names(query: exp.Query) -> None:
    select = next(branches(query), None)
    names = set()
    for projection in select.selects if select else ():
        if isinstance(projection, exp.Alias | exp.Column) and not projection.is_star:
            names.add(name := projection.alias_or_name.lower())
            projection.replace(exp.alias_(projection.unalias().copy(), name, quoted=True, copy=False))
    for ordered in order.expressions if (order := query.args.get("order")) else ():
        key = ordered.this
        if isinstance(key, exp.Column) and not key.table and key.name.lower() in names:
            key.set("this", exp.to_identifier(key.name.lower(), quoted=True))
