"""PostgreSQL's tables, views and indexes."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Literal

import psycopg

from marq_assets.databases.postgres.dependents import OPTIONS, dependents_aside
from marq_assets.project.names import TableName
from marq_assets.project.types import Column
from marq_assets.warehouse.catalogue import Catalogue
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.postgres.warehouse import PostgresWarehouse  # noqa: F401


class PostgresCatalogue(Catalogue["PostgresWarehouse"]):
    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        """The standard catalogue hides tables on which the user has no privilege."""
        found = self.warehouse.rows(
            "select c.relkind from pg_class c join pg_namespace n on n.oid = c.relnamespace "
            f"where n.nspname = {self.sql.text(name.schema)} and c.relname = {self.sql.text(name.table)}"
        )
        return None if not found else "view" if found[0][0] == "v" else "table"

    def stored_otherwise(self, name: TableName) -> set[str]:
        """Text with a limit, with padding, or in a collation that may ignore case."""
        found = self.warehouse.rows(
            "select a.attname from pg_attribute a join pg_type t on t.oid = a.atttypid and t.typcategory = 'S' "
            f"where a.attrelid = to_regclass({self.sql.text(relation(name))}) and (t.typname <> 'text' "
            "or a.attcollation not in (select oid from pg_collation where collname = 'C'))"
        )
        return {str(column).lower() for (column,) in found}

    def index_names(self, name: TableName) -> list[str]:
        place = f"schemaname = {self.sql.text(name.schema)} and tablename = {self.sql.text(name.table)}"
        return [str(index) for (index,) in self.warehouse.rows(f"select indexname from pg_indexes where {place}")]

    def create_schema(self, schema: str) -> None:
        """Made on a connection's own, two loads would race for it, or wait on each other's transaction."""
        if not self.warehouse.rows(f"select 1 from pg_namespace where nspname = {self.sql.text(schema)}"):
            info = self.warehouse.connection.info
            with (
                self.warehouse.errors(),
                psycopg.connect(info.dsn, password=info.password, autocommit=True) as other,
                suppress(psycopg.errors.UniqueViolation, psycopg.errors.DuplicateSchema),
            ):
                other.execute(f"create schema {quoted(schema)}".encode())

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        """To replace a view resets its options, unless they are given again."""
        if not self.kind_of(name):
            super().create_view(name, query)
        elif self.warehouse.describe(query)[: len(held := self.columns(name))] != held:
            with dependents_aside(
                self.warehouse, name, query=query
            ):  # it may be replaced only by one that starts alike
                pass
        else:
            oid = f"to_regclass({self.sql.text(relation(name))})"
            options = self.warehouse.value(f"select {OPTIONS} from pg_class c where c.oid = {oid}")
            self.warehouse.execute(f"create or replace view {relation(name)} {options} as {query}")

    def altering(self, name: TableName, columns: Collection[str]) -> AbstractContextManager[None]:
        return dependents_aside(self.warehouse, name, columns)

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        values = self.sql.cast("null" if empty else quoted(column.name), column.type)
        type_ = self.sql.definition(column).removeprefix(quoted(column.name))
        self.warehouse.execute(f"alter table {relation(name)} alter {quoted(column.name)} type {type_} using {values}")

    def drop_default(self, name: TableName, column: str) -> None:
        self.warehouse.execute(f"alter table {relation(name)} alter {quoted(column)} drop default")
