"""Who may do what in a warehouse."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from marq_assets.warehouse.role import Owner, Role
from marq_assets.warehouse.syntax import quoted


class Access(Role[Owner], ABC):
    """Privileges: marq's own, and its readers'."""

    @abstractmethod
    def lacking(self, schemas: Sequence[str]) -> list[str]:
        """What a load needs and marq's login lacks, each as its cure. Writes nothing."""

    def readers_wait(self) -> str:
        """The cure, if reports would wait for a load and a setting of the database could spare them."""
        return ""

    def _granting(self, grants: Iterable[str]) -> list[str]:
        return [f"{grant} to {quoted(self.warehouse.user)};" for grant in dict.fromkeys(grants)]
