"""From a URL to a driver's own arguments."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from sqlalchemy import URL


def driver_arguments(url: URL, scheme: str, driver: ModuleType) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """The URL as SQLAlchemy reads it, for the driver's own `connect`."""
    url = url.set(drivername=scheme)
    return url.get_dialect()(dbapi=driver).create_connect_args(url)  # type: ignore[call-arg]
