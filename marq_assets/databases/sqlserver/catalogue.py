"""SQL Server's tables, views and indexes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from marq_assets.databases.sqlserver.access import SqlServerAccess
from marq_assets.databases.sqlserver.driver import stored_type
from marq_assets.databases.sqlserver.indexes import CATALOGUE, Index, indexable, indexes_from
from marq_assets.databases.sqlserver.warehouse_sql import COLLATION
from marq_assets.project.names import TableName
from marq_assets.project.tables import fingerprint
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
# Those on the whole come first, since a DENY on a table takes back earlier grants on its columns.
_PERMISSIONS = """
    select p.state, p.permission_name, c.name, user_name(p.grantee_principal_id) from sys.database_permissions as p
    left join sys.columns as c on c.object_id = p.major_id and c.column_id = p.minor_id
    where p.class = 1 and p.major_id = object_id({table}) and p.state <> 'R' order by p.minor_id"""
_COLUMNSTORE = f"{INDEX_PREFIX}columnstore"
_HEAP, _CLUSTERED = 0, 1
_STORAGE = """
    select i.type, i.name, (select min(p.data_compression_desc) from sys.partitions as p
        where p.object_id = i.object_id and p.index_id = i.index_id)
    from sys.indexes as i where i.object_id = object_id({table}) and i.type in (0, 1, 5)"""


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

    def drop(self, name: TableName) -> None:
        if self.kind_of(name) == "table":  # a security policy holds it fast
            self.warehouse.access.protect(name, None)
        super().drop(name)

    def rename(self, name: TableName, new: TableName) -> None:
        """A move to another schema drops the permissions, so they are given again."""
        if name.schema == new.schema:
            self._rename(relation(name), new.table, "OBJECT")
            return
        self.create_schema(new.schema)
        permissions = self._catalogue(_PERMISSIONS, name)
        passing = INDEX_PREFIX + fingerprint(str(name), str(new))  # either name may be taken in the other schema
        self._rename(relation(name), passing, "OBJECT")
        self.warehouse.run(f"alter schema {quoted(new.schema)} transfer {relation(TableName(name.schema, passing))}")
        self._rename(relation(TableName(new.schema, passing)), new.table, "OBJECT")
        for state, permission, column, grantee in permissions:
            verb, option = "deny" if state == "D" else "grant", " with grant option" * (state == "W")
            columns = f" ({quoted(column)})" if column else ""
            self.warehouse.run(f"{verb} {permission}{columns} on {relation(new)} to {quoted(grantee)}{option}")

    def rename_column(self, name: TableName, old: str, new: str) -> None:
        if self.kind_of(name) == "table":
            self._rename(f"{relation(name)}.{quoted(old)}", new, "COLUMN")

    def _rename(self, old: str, new: str, kind: str) -> None:
        self.warehouse.run(f"exec sys.sp_rename {self.sql.text(old)}, {self.sql.text(new)}, '{kind}'")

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
        if was_columnstore := self._storage(name)[1] == _COLUMNSTORE:
            self.drop_index(name, _COLUMNSTORE)
        with SqlServerAccess(self.warehouse).policies_aside(name):
            yield
        if was_columnstore:
            self.keep_storage(name, "columnstore")
        held = {column.name.lower(): column for column in self.columns(name)} if indexes else {}
        for index in indexes:
            if any(index.uses(column) for column in columns if column not in held):
                continue
            if index.name.startswith(INDEX_PREFIX):
                self.create_index(name, index.name, [held[column.lower()] for column in index.key])
            else:
                for statement in index.statements(relation(name)):
                    self.warehouse.run(statement)

    def keep_storage(self, name: TableName, storage: Literal["columnstore", "page"] | None) -> None:
        """Only marq's own columnstore is taken away again: any other storage may be a DBA's choice."""
        kind, index, compression = self._storage(name)
        if index == _COLUMNSTORE and storage != "columnstore":
            self.drop_index(name, _COLUMNSTORE)
            kind, index, compression = self._storage(name)
        is_by_row = kind in (_HEAP, _CLUSTERED)
        if storage == "columnstore" and kind == _HEAP:
            self.warehouse.run(f"create clustered columnstore index {quoted(_COLUMNSTORE)} on {relation(name)}")
        elif storage == "page" and is_by_row and compression != "PAGE":
            self.warehouse.run(f"alter table {relation(name)} rebuild with (data_compression = page)")
        elif storage and is_by_row != (storage == "page"):
            raise WarehouseError(
                f'storage = "{storage}" cannot be applied, since {name} has the clustered index `{index}`, '
                "which marq did not make. Drop that index, or take `storage` out of the header."
            )

    def _storage(self, name: TableName) -> Row:
        """The kind and name of the heap or clustered index that holds the rows, and its compression."""
        return self._catalogue(_STORAGE, name)[0]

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
