"""The settings that say how a file is read."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from marq_assets.project.declaration import Declaration


class FileOptions(Declaration):
    """How to read a file where it does not settle that itself. A table's header overrides its source."""

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None  # empty where no cell is quoted
    escape: str | None = None  # inside quotes, makes the next quote or escape an ordinary character
    widths: dict[str, Annotated[int, Field(ge=1)]] | None = Field(default=None, min_length=1)  # in the file's order
    headings: tuple[str, ...] | None = Field(default=None, min_length=1)  # of a delimited file that has none
    skip: int | None = Field(default=None, ge=0)  # lines at the top of a text file that are not read
    sheet: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    earliest_year: int | None = Field(default=None, ge=1000, le=9900)  # the first that two digits can stand for

    @field_validator("quote", "escape")
    @classmethod
    def _is_one_character(cls, given: str) -> str:
        if len(given) > 1 or given.isspace() or given.isalnum():
            raise ValueError('give one character that is no letter, digit or blank, or "" for none')
        return given
