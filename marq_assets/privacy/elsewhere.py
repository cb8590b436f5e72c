"""Where a person may be besides production's own tables: environments, sources, and what marq cannot recompute."""

from collections.abc import Collection, Iterator

import polars as pl

from marq_assets.audit.values import holds
from marq_assets.engine import Engine
from marq_assets.lifecycle.environments import environment_names, environment_tables
from marq_assets.privacy.derived import Uncleared
from marq_assets.privacy.search import Search
from marq_assets.project.errors import MarqError
from marq_assets.project.names import TableName
from marq_assets.project.placement import prefixed
from marq_assets.project.tables import Model, StagedTable
from marq_assets.project.types import Kind
from marq_assets.sources.base import Hashes, MissingTableError, Rows
from marq_assets.warehouse.syntax import relation


def environments_holding(engine: Engine, search: Search, is_in_production: bool) -> list[str]:
    """An environment was built from files that may be gone, so it is dropped rather than recomputed."""
    warehouse, column = engine.warehouse, search.person.column

    def has_person(environment: str) -> bool:
        for name, state in environment_tables(warehouse, environment).items():
            place = prefixed(environment, name.history if state.kind.keeps_history else name)
            named = [c for c in state.columns if c.name == column and warehouse.catalogue.kind_of(place)]
            tests = (holds(warehouse.sql, c, spelling) for c in named for spelling in search.spellings)
            if any(warehouse.count(relation(place), test) for test in tests if test):
                return True
        return False

    return [name for name in environment_names(warehouse) if is_in_production or has_person(name)]


def beyond_reach(
    engine: Engine, search: Search, reached: Collection[TableName], remains_in: Collection[TableName]
) -> Iterator[Uncleared]:
    for name, state in sorted(search.states.items()):
        table = engine.project.tables.get(name)
        if not state.kind.is_marqs and name in remains_in:
            why = "It is an external table, which marq never writes."
            yield Uncleared(str(name), why, "Erase the person in what fills it, then run marq forget again.")
        elif name not in reached or state.kind.keeps_history or not state.kind.is_marqs:
            continue
        elif not state.kind.has_rows:
            yield Uncleared(
                str(name), "marq cannot see what a procedure wrote.", "Clear its results. The next run runs it."
            )
        elif not table and state.kind.stores_rows:
            why = "It is no longer in the project, so only the rows that name the person were cleared."
            yield Uncleared(str(name), why, f"marq drop {name}")
        if name in reached and state.exported and not (isinstance(table, Model) and table.header.export):
            yield Uncleared(f"the export of {name}", "Its path is no longer in the project.", "Delete the file.")


def at_sources(engine: Engine, search: Search) -> Iterator[str]:
    person = search.person
    for source in [person.source] if person.source else engine.project.settings.sources:
        tables = (table for table in engine.project.staged_from(source) if person.column in table.selected)
        try:
            if holder := next((table for table in tables if _source_has(engine, table, source, search)), None):
                yield (
                    f"The source {source} still has this person, as in the rows of {holder.name}. The next run loads "
                    "them again: erase them there first, or leave them out in the table's SELECT."
                )
        except MarqError as error:
            yield f"The source {source} could not be asked whether it still has this person. {error}"


def _source_has(engine: Engine, table: StagedTable, source: str, search: Search) -> bool:
    try:
        with engine.source(source).read(table) as reader:
            column = next(column for column in reader.columns if column.name == search.person.column)
            wanted = pl.Series(search.spellings)
            for batch in reader.rows(Rows(), Hashes.NONE):
                values = batch[column.name]
                typed = wanted if column.type.kind is Kind.TEXT else wanted.cast(values.dtype, strict=False)
                if values.is_in(typed.drop_nulls().implode()).any():
                    return True
    except MissingTableError:
        if not engine.project.is_optional(table, source):
            raise
    return False
