"""Privileges in PostgreSQL."""

from collections.abc import Iterator, Sequence

from marq_assets.warehouse.access import Access
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import quoted


class PostgresAccess(Access[Warehouse]):
    def lacking(self, schemas: Sequence[str]) -> list[str]:
        return self._granting(self._needed(schemas))

    def _needed(self, schemas: Sequence[str]) -> Iterator[str]:
        warehouse = self.warehouse
        database = warehouse.value("select current_database()")
        held: dict[str, bool] = dict(
            warehouse.rows(
                "select nspname, has_schema_privilege(oid, 'usage') and has_schema_privilege(oid, 'create') "
                "from pg_namespace"
            )
        )
        for right in ("temporary",) if held.keys() >= set(schemas) else ("create", "temporary"):
            if not warehouse.value(f"select has_database_privilege(current_database(), '{right}')"):
                yield f"grant {right} on database {quoted(database)}"
        yield from (f"grant usage, create on schema {quoted(name)}" for name in schemas if not held.get(name, True))
