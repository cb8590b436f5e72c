"""PostgreSQL's tables, views and indexes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal

import psycopg

from marq_assets.project.names import TableName
from marq_assets.project.types import Column
from marq_assets.warehouse.catalogue import Catalogue
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.postgres.warehouse import PostgresWarehouse  # noqa: F401


_DEPENDENT_VIEWS = """
with recursive dependent (oid, depth) as (
    select cast(to_regclass({name}) as oid), 0
    union
    select r.ev_class, dependent.depth + 1 from dependent
    join pg_depend d on d.refobjid = dependent.oid and d.classid = cast('pg_rewrite' as regclass)
    join pg_rewrite r on r.oid = d.objid and r.ev_class <> dependent.oid
    left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
    where dependent.depth > 0 or {uses}
)
select cast(cast(c.oid as regclass) as text), pg_get_viewdef(c.oid), array_to_string(c.reloptions, ', '), array(
    select format('grant %s on %s to %s%s', a.privilege_type, cast(c.oid as regclass),
        case when a.grantee = 0 then 'public' else cast(cast(a.grantee as regrole) as text) end,
        case when a.is_grantable then ' with grant option' end)
    from aclexplode(c.relacl) a
) || format('comment on view %s is %L', cast(c.oid as regclass), obj_description(c.oid)) || array(
    select format('grant %s (%I) on %s to %s%s', a.privilege_type, t.attname, cast(c.oid as regclass),
        case when a.grantee = 0 then 'public' else cast(cast(a.grantee as regrole) as text) end,
        case when a.is_grantable then ' with grant option' end)
    from pg_attribute t, aclexplode(t.attacl) a where t.attrelid = c.oid
) || format('alter view %s owner to %s', cast(c.oid as regclass), cast(c.relowner as regrole))
from dependent join pg_class c on c.oid = dependent.oid and c.relkind = 'v'
group by c.oid, c.reloptions, c.relacl, c.relowner order by max(dependent.depth)
"""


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
        if self.kind_of(name) and self.warehouse.describe(query)[: len(held := self.columns(name))] != held:
            with self._views_aside(name, first=query):  # a view may be replaced only by one with more columns
                return
        super().create_view(name, query)

    @contextmanager
    def altering(self, name: TableName, columns: Collection[str]) -> Iterator[None]:
        with self._views_aside(name, uses=f"a.attname in ({', '.join(map(self.sql.text, columns))})"):
            yield

    @contextmanager
    def _views_aside(self, name: TableName, first: str = "", uses: str = "true") -> Iterator[None]:
        """A column that a view uses cannot change, so views are dropped and made again, with their grants."""
        views = self.warehouse.rows(_DEPENDENT_VIEWS.format(name=self.sql.text(relation(name)), uses=uses))
        for view, *_ in reversed(views):
            self.warehouse.execute(f"drop view {view}")
        yield
        for place, (view, definition, options, grants) in enumerate(views):
            assert isinstance(grants, list)
            query = first if first and not place else definition
            try:
                self.warehouse.execute(f"create view {view} {f'with ({options})' if options else ''} as {query}")
            except WarehouseError as error:
                raise WarehouseError(f"The view {view} would break: change or drop it first. {error}.") from None
            self.warehouse.execute("; ".join(grants))

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        values = self.sql.cast("null" if empty else quoted(column.name), column.type)
        type_ = self.sql.definition(column).removeprefix(quoted(column.name))
        self.warehouse.execute(f"alter table {relation(name)} alter {quoted(column.name)} type {type_} using {values}")

    def drop_default(self, name: TableName, column: str) -> None:
        self.warehouse.execute(f"alter table {relation(name)} alter {quoted(column)} drop default")
