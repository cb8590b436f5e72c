"""How much of `memory_limit` DuckDB may use. It keeps each block that it reads until its limit is reached."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from marq_assets.warehouses.base import Outcome, Warehouse, WarehouseError, WarehouseMemoryError

_THREAD_BYTES = 125_000_000  # the least that DuckDB asks for each


class Memory:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        settings = "select parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
        ((self._whole, self._cores),) = warehouse.rows(settings)
        self._allowed = 0
        self.allow_all()

    def allow_all(self) -> None:
        self._allow(self._whole)

    def sparingly(self, work: Callable[[], Outcome]) -> Outcome:
        try:
            if not self.has_indexes:
                self._allow(max(self._whole // 4, min(self._whole, 2 * _THREAD_BYTES)))
            return work()
        except WarehouseMemoryError:
            if self._allowed == self._whole:
                raise
        finally:
            with suppress(WarehouseError):  # a full disk may have closed the file
                self.allow_all()
        return work()

    @cached_property
    def has_indexes(self) -> bool:
        """They cannot spill, so may leave no room for a checkpoint, whose failure closes the file."""
        return self._warehouse.count("duckdb_tables()", "index_count > 0") > 0

    def _allow(self, size: int) -> None:
        if size != self._allowed:
            self._allowed, threads = size, max(1, min(self._cores, round(size / _THREAD_BYTES)))
            self._warehouse.execute(f"set threads = {threads}; set memory_limit = '{size}B'")
