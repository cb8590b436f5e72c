"""Holds a table's header to its SELECT and to the tables that it names."""

from collections.abc import Mapping

from sqlglot import exp

from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import BOOKKEEPING_PREFIX, HISTORY_COLUMNS, TableName
from marq_assets.project.tables import Dimension, Model, StagedTable, Table

_UNREPEATABLE = (exp.CurrentTimestamp, exp.CurrentTime, exp.Localtimestamp, exp.Rand, exp.Uuid, exp.TableSample)
_UNREPEATABLE_NAMES = {"now", "get_current_timestamp", "transaction_timestamp", "gen_random_uuid", "nextval"}


def validate(table: Table, tables: Mapping[TableName, Table]) -> None:
    if isinstance(table, StagedTable):
        _validate_staged(table)
    elif isinstance(table, Model):
        _validate_lookups(table, tables)
        _refuse_unrepeatable(table)
    else:
        return
    if repeated := [name for name in table.columns if table.columns.count(name) > 1]:
        cause = "is selected twice" if table.selected.count(repeated[0]) > 1 else "is one that marq adds"
        raise ProjectError(f"{table.file}: the column `{repeated[0]}` {cause}. Rename it with AS.")
    for setting, names in table.header.named_columns().items():
        known = table.columns if setting == "indexes" else table.selected
        for name in names:
            if name not in known:
                cure = suggestion(name, known) or " Add it to the SELECT."
                raise ProjectError(f"{table.file}: `{setting}` names `{name}`, which the SELECT does not give.{cure}")


def _validate_staged(table: StagedTable) -> None:
    if "*" in table.selected:
        raise ProjectError(
            f"{table.file}: `select *` would let the source change this table unseen. "
            "Name the columns; `marq add` can write them for you."
        )
    for name in table.selected:
        if name.startswith(BOOKKEEPING_PREFIX) or name in (column.name for column in HISTORY_COLUMNS):
            raise ProjectError(f"{table.file}: marq keeps names like `{name}` for its own columns. Rename it with AS.")


def _validate_lookups(model: Model, tables: Mapping[TableName, Table]) -> None:
    for name, lookup in model.lookups.items():
        dimension, place = tables[TableName.parse(lookup.dimension).owner], f"{model.file}: the lookup `{name}`"
        if not isinstance(dimension, Dimension):
            raise ProjectError(f'{place} names {lookup.dimension}, which is not of kind = "dimension".')
        if len(lookup.on) != len(dimension.key):
            raise ProjectError(f"{place} must list in `on` one column for each of: {', '.join(dimension.key)}.")
        if dimension.header.effective and not lookup.at:
            raise ProjectError(f"{place} needs `at`, a date column, since {dimension.name} has versions.")


def _refuse_unrepeatable(model: Model) -> None:
    for node in model.query.walk():
        named = isinstance(node, exp.Anonymous) and node.name.lower() in _UNREPEATABLE_NAMES
        if named or isinstance(node, _UNREPEATABLE):
            raise ProjectError(
                f"{model.file}: `{node.sql(model.dialect, comments=False)}` differs on every run, so a night could "
                "not equal a rebuild. Use current_date, or the `last_loaded` column that marq adds."
            )
