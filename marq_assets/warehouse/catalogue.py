"""A warehouse's tables, views, columns and indexes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

from marq_assets.project.names import TableName
from marq_assets.project.tables import fingerprint
from marq_assets.project.types import Column
from marq_assets.warehouse.role import Owner, Role
from marq_assets.warehouse.syntax import listed, quoted, relation

INDEX_PREFIX = "marq_"


class Catalogue(Role[Owner], ABC):
    """Tells what exists, and creates and alters it."""

    needs_indexes = True  # to find a few rows by key or load time

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        found = self.warehouse.rows(
            f"select table_type from information_schema.tables where lower(table_schema) = {self.sql.text(name.schema)}"
            f" and lower(table_name) = {self.sql.text(name.table)}"
        )
        return None if not found else "view" if found[0][0] == "VIEW" else "table"

    def columns(self, name: TableName) -> list[Column]:
        return self.warehouse.describe(f"select * from {relation(name)}")

    @abstractmethod
    def index_names(self, name: TableName) -> list[str]: ...

    def stored_otherwise(self, name: TableName) -> set[str]:
        """Columns that someone else made, in a type or collation that marq would not choose for their values."""
        return set()

    def create_schema(self, schema: str) -> None:
        self.warehouse.execute(f"create schema if not exists {quoted(schema)}")

    def create_table(self, name: TableName, columns: Sequence[Column]) -> None:
        self.create_schema(name.schema)
        self.warehouse.execute(f"create table {relation(name)} ({', '.join(map(self.sql.definition, columns))})")

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        """Create or replace it, keeping its grants."""
        self.create_schema(name.schema)
        self.warehouse.execute(f"create or replace view {relation(name)} as {self.sql.with_ctes(ctes, query)}")

    def drop(self, name: TableName) -> None:
        if kind := self.kind_of(name):
            self.warehouse.execute(f"drop {kind} {relation(name)}")

    def rename(self, name: TableName, new: TableName) -> None:
        """Keeps rows, grants and indexes. A view may be dropped instead, and any view must be defined again."""
        alter, at = f"alter {self.kind_of(name)}", name
        if name.schema != new.schema:
            self.create_schema(new.schema)
            passing = INDEX_PREFIX + fingerprint(str(name), str(new))  # either name may be taken in the other schema
            self.warehouse.execute(f"{alter} {relation(name)} rename to {passing}")
            self.warehouse.execute(f"{alter} {quoted(name.schema)}.{passing} set schema {quoted(new.schema)}")
            at = TableName(new.schema, passing)
        self.warehouse.execute(f"{alter} {relation(at)} rename to {quoted(new.table)}")

    def rename_column(self, name: TableName, old: str, new: str) -> None:
        """A view's column may be left as it is, so the view must be defined again."""
        self.warehouse.execute(
            f"alter {self.kind_of(name)} {relation(name)} rename column {quoted(old)} to {quoted(new)}"
        )

    def add_column(self, name: TableName, column: Column) -> None:
        self.warehouse.execute(f"alter table {relation(name)} add {self.sql.definition(column)}")

    def drop_column(self, name: TableName, column: str) -> None:
        self.warehouse.execute(f"alter table {relation(name)} drop column {quoted(column)}")

    @abstractmethod
    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        """Cast a column's values; any type will do for an empty table."""

    def drop_default(self, name: TableName, column: str) -> None:
        """Where a default of the old type would stop a column from taking another."""
        return

    def altering(self, name: TableName, columns: Collection[str]) -> AbstractContextManager[None]:
        """Put aside, and then restore, what stops the engine from changing these columns."""
        return nullcontext()

    def reshape(self, name: TableName, columns: Sequence[Column], *, drop: bool = False, empty: bool = False) -> None:
        """Create the table, or add and retype columns until it has these. With `drop`, it keeps no others."""
        if not self.kind_of(name):
            self.create_table(name, columns)
            return
        held = {column.name.lower(): self.sql.type(column.type) for column in self.columns(name)}
        held |= dict.fromkeys(self.stored_otherwise(name), "")
        for column in columns:
            if column.name not in held:
                self.add_column(name, column)
        retyped = [c for c in columns if held.get(c.name, self.sql.type(c.type)) != self.sql.type(c.type)]
        dropped = sorted(held.keys() - {column.name for column in columns}) if drop else []
        if retyped or dropped:
            with self.altering(name, [*(column.name for column in retyped), *dropped]):
                for column in retyped:
                    self.retype_column(name, column, empty=empty)
                for unwanted in dropped:
                    self.drop_column(name, unwanted)

    def keep_indexes(self, name: TableName, indexes: Iterable[Sequence[Column]], *, create: bool = True) -> None:
        """Make marq's own indexes on a table be these. Those that users made are left alone."""
        wanted = {INDEX_PREFIX + fingerprint(str(name), [c.name for c in index]): index for index in indexes}
        held = {index for index in self.index_names(name) if index.startswith(INDEX_PREFIX) and len(index) == 21}
        for index in sorted(held - wanted.keys()):
            self.drop_index(name, index)
        for index in sorted(wanted.keys() - held) if create else ():
            self.create_index(name, index, wanted[index])

    def create_index(self, name: TableName, index: str, columns: Sequence[Column]) -> None:
        self.warehouse.execute(f"create index {quoted(index)} on {relation(name)} ({listed(columns)})")

    def drop_index(self, name: TableName, index: str) -> None:
        self.warehouse.execute(f"drop index {quoted(name.schema)}.{quoted(index)}")

    def keep_storage(self, name: TableName, storage: Literal["columnstore", "page"] | None) -> None:
        """Store a table as its header asks, where the engine has such a choice."""
        return

    def changing_much(self, name: TableName) -> AbstractContextManager[None]:
        """Leave a table's indexes to be rebuilt afterwards, where readers do not suffer for it."""
        return nullcontext()
