"""SQL Server's application locks."""

from typing import TYPE_CHECKING

from marq_assets.project.names import TableName
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.locks import Locks

if TYPE_CHECKING:
    from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse  # noqa: F401


class SqlServerLocks(Locks["SqlServerWarehouse"]):
    def _lock(self, name: TableName, *, shared: bool, wait: bool) -> bool:
        """It fails by what it returns: -1 when the time is up, and less for worse."""
        ((status,),) = self.warehouse.run(
            f"declare @status int; exec @status = sys.sp_getapplock {self._resource(name)}, "
            f"@LockMode = '{'Shared' if shared else 'Exclusive'}', @LockTimeout = {-1 if wait else 0}; select @status"
        )
        if status < (0 if wait else -1):
            raise WarehouseError(f"The warehouse refused the lock on {name}: sp_getapplock gave {status}. Run again.")
        return bool(status >= 0)

    def _unlock(self, name: TableName, *, shared: bool) -> None:
        self.warehouse.run(f"exec sys.sp_releaseapplock {self._resource(name)}")

    def _resource(self, name: TableName) -> str:
        return f"@Resource = {self.sql.text(f'marq {name}')}, @LockOwner = 'Session'"
