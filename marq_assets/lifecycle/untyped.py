"""What can be told of a SELECT while the types of some columns are not known."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from sqlglot import exp

from marq_assets.analysis.lineage import Field, Lineage, Origin
from marq_assets.project.names import TableName
from marq_assets.project.queries import cte_of, name_of
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import Column, SqlType
from marq_assets.staging.masks import masked_type

UNKNOWN = SqlType.native('"NULL"')  # in memory it goes with any other type

_TAKE_DATES = (exp.DateTrunc, exp.TimestampTrunc, exp.DateDiff, exp.DateAdd, exp.DateBin, exp.Extract, exp.TimeToStr)
_TAKE_DATES_TOO = (exp.Year, exp.Quarter, exp.Month, exp.Week, exp.Day, exp.LastDay, exp.TimeToUnix, exp.Dayname)
_DATE_FUNCTIONS = {"age", "date_part", "datepart", "date_sub", "isodow", "isoyear", "monthname", "weekday"}
_KEEP_TYPE = (exp.Paren, exp.Nullif, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Order, exp.Add, exp.Sub, exp.Lag)
_KEEP_TYPE_TOO = (exp.Lead, exp.FirstValue, exp.LastValue, exp.AnyValue, exp.ArgMax, exp.ArgMin)
_CHOOSE_ONE = (exp.Coalesce, exp.Greatest, exp.Least, exp.Min, exp.Max)


def declared_columns(table: StagedTable, stored: Sequence[Column] = ()) -> list[Column]:
    """By its file's [types], masks and casts. A column that is selected as it is keeps the type that is stored."""
    held, types = {column.name: column.type for column in stored}, dict.fromkeys(table.selected, UNKNOWN)
    for name, value in zip(table.selected, (column.unalias() for column in table.query.selects), strict=False):
        if isinstance(value, exp.Column):
            types[name] = held.get(name, UNKNOWN)
        elif isinstance(value, exp.Cast):
            with suppress(ValueError):
                types[name] = SqlType.parse(value.to.sql("duckdb"), "duckdb")
    types |= table.header.types
    types |= {name: masked_type(mask, types[name]) for name, mask in table.header.mask.items()}
    return [Column(name, types[name]) for name in table.selected]


def has_type(lineage: Lineage, output: Field, columns: Mapping[TableName, Sequence[Column]]) -> bool:
    """Whether no column of unknown type has a say in an output's."""
    ends = [end for end in lineage.ends(output) if not isinstance(end.value, exp.Cast | exp.Count)]
    origins = set[Origin]().union(*map(lineage.origins, ends))
    return not any(Column(origin.column, UNKNOWN) in columns[origin.table] for origin in origins)


def typed_like(lineage: Lineage, part: Field | exp.Expr | None) -> Iterator[Origin]:
    """The stored columns from which a value takes its type."""
    parts: list[Field | exp.Expr | None] = []
    if isinstance(part, Field):
        yield from (end.origin for end in lineage.ends(part) if end.origin)
        parts += [end.value for end in lineage.ends(part)]
    elif isinstance(part, exp.Column):
        parts.append(lineage.field(part))
    elif isinstance(part, exp.Case):
        parts += [*(choice.args.get("true") for choice in part.args["ifs"]), part.args.get("default")]
    elif isinstance(part, _CHOOSE_ONE):
        parts += part.iter_expressions()
    elif isinstance(part, (*_KEEP_TYPE, *_KEEP_TYPE_TOO)):
        parts.append(part.this)
    for further in parts:
        yield from typed_like(lineage, further)


def used_as_dates(lineage: Lineage) -> set[Origin]:
    """Where several functions share a name, DuckDB needs a type to choose by."""
    values: list[exp.Expr] = []
    for node in lineage.query.walk():
        is_named = isinstance(node, exp.Anonymous) and node.name.lower() in _DATE_FUNCTIONS
        is_part = type(node).__name__.startswith(("DayOf", "WeekOf"))
        if is_named or is_part or isinstance(node, (*_TAKE_DATES, *_TAKE_DATES_TOO)):
            values += node.iter_expressions()
        elif isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
            values.append(node.this)
    return {origin for value in values for origin in typed_like(lineage, value)}


def unknown_columns(lineage: Lineage, columns: Mapping[TableName, Sequence[Column]]) -> list[str]:
    """Names that certainly stand for nothing. It keeps silent where a query has columns that it cannot see."""
    query = lineage.query
    stored = [table for table in query.find_all(exp.Table) if not cte_of(table)]
    if query.find(exp.Pivot, exp.Unnest, exp.Explode, exp.Values, exp.Columns) or not all(
        name_of(table) in columns for table in stored
    ):
        return []
    own = {name.name.lower() for name in query.find_all(exp.Identifier) if not isinstance(name.parent, exp.Column)}
    derived = {part.alias_or_name.lower() for part in query.find_all(exp.CTE, exp.Subquery, exp.Lateral)}
    derived |= {t.alias_or_name.lower() for t in query.find_all(exp.Table) if cte_of(t) or t.alias_column_names}

    def is_unknown(column: exp.Column) -> bool:
        name, alias = column.name.lower(), column.table.lower()
        named = [table for table in stored if table.alias_or_name.lower() == alias and alias not in derived]
        offered = {c.name for table in named or stored for c in columns[name_of(table)]}
        may_be_a_struct = alias and not named and alias not in derived
        return not (may_be_a_struct or name in offered or (name in own and not named))

    written = (column for column in query.find_all(exp.Column) if not column.is_star and not lineage.field(column))
    return list(dict.fromkeys(column.name for column in written if is_unknown(column)))
