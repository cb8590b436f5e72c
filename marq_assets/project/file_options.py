"""The settings that say how a file is read."""

from typing import Literal

from pydantic import Field

from marq_assets.project.declaration import Declaration


class FileOptions(Declaration):
    """How to read a file where it does not settle that itself. A table's header overrides its source."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    earliest_year: int | None = Field(default=None, ge=1000, le=9900)  # the first that two digits can stand for
