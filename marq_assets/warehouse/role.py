"""One side of a warehouse."""

from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from marq_assets.warehouse.base import Warehouse

Owner = TypeVar("Owner", bound="Warehouse")


class Role(Generic[Owner]):
    """Works through its warehouse's connection. Tables are given as SQL, or by name where they are altered."""

    def __init__(self, warehouse: Owner) -> None:
        self.warehouse = warehouse
        self.sql = warehouse.sql
