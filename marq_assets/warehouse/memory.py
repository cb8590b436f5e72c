"""The memory of an engine that runs in marq's own process."""

from collections.abc import Callable
from typing import TypeVar

from marq_assets.warehouse.role import Owner, Role

Outcome = TypeVar("Outcome")


class Memory(Role[Owner]):
    """A server manages its own."""

    def sparingly(self, work: Callable[[], Outcome], on_retry: Callable[[], None] = lambda: None) -> Outcome:
        """Do work that gains nothing from a large cache. If it runs out of memory, it is done again with more."""
        return work()

    def stop_sparing(self) -> None:
        """For the rest of that work."""
        return
