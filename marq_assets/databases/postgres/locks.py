"""PostgreSQL's advisory locks."""

from marq_assets.project.names import TableName
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.locks import Locks


class PostgresLocks(Locks[Warehouse]):
    def _lock(self, name: TableName, *, shared: bool, wait: bool) -> bool:
        return self._advisory("pg_advisory_lock" if wait else "pg_try_advisory_lock", name, shared) is not False

    def _unlock(self, name: TableName, *, shared: bool) -> None:
        self._advisory("pg_advisory_unlock", name, shared)

    def _advisory(self, function: str, name: TableName, shared: bool) -> object:
        number = f"hashtextextended({self.sql.text(f'marq {name}')}, 0)"
        return self.warehouse.value(f"select {function}{'_shared' * shared}({number})")
