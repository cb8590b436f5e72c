"""SQL Server's tables, views and indexes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from marq_assets.databases.sqlserver.driver import stored_type
from marq_assets.databases.sqlserver.indexes import CATALOGUE, Index, indexable, indexes_from
from marq_assets.databases.sqlserver.warehouse_sql import COLLATION
from marq_assets.project.names import TableName
from marq_assets.project.types import Column
from marq_assets.warehouse.base import Row
from marq_assets.warehouse.catalogue import INDEX_PREFIX, Catalogue
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse  # noqa: F401


_DEFAULTS = """
    select c.name, d.name from sys.default_constraints as d
    join sys.columns as c on c.object_id = d.parent_object_id and c.column_id = d.parent_column_id
    where d.parent_object_id = object_id({table})"""


class SqlServerCatalogue(Catalogue["SqlServerWarehouse"]):
    def stored_otherwise(self, name: TableName) -> set[str]:
        return {
            found.name.lower()
            for found in self.warehouse.described(f"select * from {relation(name)}")
            if found.system_type_name != self.sql.type(stored_type(found)).replace(" ", "")
            or found.collation_name not in (None, COLLATION)
        }

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        """A scan of the catalogue would wait for every other load that has created a table."""
        place = self.sql.text(relation(name))
        ((table, view),) = self.warehouse.run(f"select object_id({place}, N'U'), object_id({place}, N'V')")
        return "table" if table else "view" if view else None

    def create_schema(self, schema: str) -> None:
        """Made on a connection's own, two loads would race for it, or wait on each other's transaction."""
        found = f"select schema_id({self.sql.text(schema)})"
        if self.warehouse.run(found)[0][0] is None:
            try:
                self.warehouse.run_procedure(f"create schema {quoted(schema)}")
            except WarehouseError:
                if self.warehouse.run(found)[0][0] is None:
                    raise

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        self.create_schema(name.schema)
        self.warehouse.run(f"create or alter view {relation(name)} as {self.sql.with_ctes(ctes, query)}")

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        if empty:  # ALTER COLUMN refuses types that do not convert, even with no rows
            self.drop_column(name, column.name)
            self.add_column(name, column)
        else:
            self.warehouse.run(f"alter table {relation(name)} alter column {self.sql.definition(column)}")

    @contextmanager
    def altering(self, name: TableName, columns: Collection[str]) -> Iterator[None]:
        """A column with a default or an index can be neither retyped nor dropped. Only indexes are made again."""
        for column, default in self._catalogue(_DEFAULTS, name):
            if column.lower() in columns:
                self.warehouse.run(f"alter table {relation(name)} drop constraint {quoted(default)}")
        indexes = [index for index in self._indexes(name) if any(map(index.uses, columns))]
        for index in reversed(indexes):  # the clustered one last, or the others would be rebuilt
            self.drop_index(name, index.name)
        yield
        held = {column.name.lower(): column for column in self.columns(name)} if indexes else {}
        for index in indexes:
            if any(index.uses(column) for column in columns if column not in held):
                continue
            if index.name.startswith(INDEX_PREFIX):
                self.create_index(name, index.name, [held[column.lower()] for column in index.key])
            else:
                for statement in index.statements(relation(name)):
                    self.warehouse.run(statement)

    @contextmanager
    def changing_much(self, name: TableName) -> Iterator[None]:
        """Disabling an index locks out every reader. Without snapshots, so large a write does that anyway."""
        indexes = (
            [] if self.warehouse.readers_see_snapshots else [i for i in self._indexes(name) if i.only_speeds_reads]
        )
        for index in indexes:
            self.warehouse.run(f"alter index {quoted(index.name)} on {relation(name)} disable")
        yield
        for index in indexes:
            self.warehouse.run(f"alter index {quoted(index.name)} on {relation(name)} rebuild {index.storage}")

    def _indexes(self, name: TableName) -> list[Index]:
        return list(indexes_from(self._catalogue(CATALOGUE, name)))

    def _catalogue(self, query: str, name: TableName) -> list[Row]:
        """The catalogue keeps no row versions, so two loads that have each made a table would deadlock in it."""
        self.warehouse.run("set transaction isolation level read uncommitted")
        try:
            return list(map(tuple, self.warehouse.run(query.format(table=self.sql.text(relation(name))))))
        finally:
            self.warehouse.run("set transaction isolation level read committed")

    def index_names(self, name: TableName) -> list[str]:
        return [index.name for index in self._indexes(name)]

    def create_index(self, name: TableName, index: str, columns: Sequence[Column]) -> None:
        if key := indexable(columns):
            super().create_index(name, index, key)

    def drop_index(self, name: TableName, index: str) -> None:
        self.warehouse.run(f"drop index {quoted(index)} on {relation(name)}")
