"""The TOML at the top of a table's file, for each kind."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from marq_assets.project.declaration import Declaration, Name, Names, Variables
from marq_assets.project.file_options import FileOptions
from marq_assets.project.kinds import TableKind
from marq_assets.project.types import SqlType

DialectName = Literal["duckdb", "oracle", "tsql", "postgres"]
Compare = Literal["checksum", "keys", "window", "full"]
Severity = Literal["error", "warn", "reject"]
Mask = Literal["hash", "last4", "year"]


def _shorthand_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


class CheckSettings(Declaration):
    sql: str
    severity: Severity = "warn"
    description: str = ""


class Lookup(Declaration):
    """How a fact finds its key to a dimension."""

    dimension: Name
    on: Names = Field(min_length=1)
    at: Name | None = None


class Export(Declaration):
    path: str
    spreadsheet: bool = True  # defuse text that a spreadsheet would take for a formula

    @field_validator("path")
    @classmethod
    def _has_a_format(cls, path: str) -> str:
        if not path.lower().endswith((".csv", ".parquet")):
            raise ValueError("the file must end in .csv or .parquet")
        return path


class RowAccess(Declaration):
    """The table that says which rows each login may read."""

    table: Name
    login: Name
    on: Names = Field(min_length=1)


class Header(Declaration):
    """The fields of every kind."""

    kind: TableKind
    description: str = ""
    owner: str | None = None
    key: Names = ()
    keyless: bool = False
    renamed_from: Name | None = None
    renamed: dict[Name, Name] = {}  # each column's old name
    year: Name | None = None
    indexes: tuple[Names, ...] = ()
    dialect: DialectName | None = None
    checks: dict[str, Annotated[CheckSettings, _shorthand_for("sql")]] = {}
    vars: Variables = {}

    @field_validator("owner")
    @classmethod
    def _is_an_address_or_team(cls, owner: str) -> str:
        if not re.fullmatch(r"team:.+|[\w.+-]+@[\w-]+(\.[\w-]+)+", owner):
            raise ValueError('give an e-mail address, or "team:name"')
        return owner

    @field_validator("checks")
    @classmethod
    def _have_plain_names(cls, checks: dict[str, CheckSettings]) -> dict[str, CheckSettings]:
        for name in checks:
            if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", name):
                raise ValueError(f"name the check `{name}` with letters, digits and _ only")
        return checks

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        may_be_keyless = self.kind.keeps_history or self.kind.is_rebuildable
        if self.keyless and (self.key or not may_be_keyless):
            raise ValueError("`keyless` is for a staged table, table or fact that has no `key`.")
        if not (self.key or self.keyless) and self.kind.stores_rows:
            cure = " If none do, say keyless = true." * may_be_keyless
            raise ValueError(f'`key` is missing. List the columns that identify a row, as in key = ["id"].{cure}')
        if len(set(self.key)) < len(self.key):
            raise ValueError("`key` lists a column twice. List each once.")
        return self

    @model_validator(mode="after")
    def _has_a_load_to_refuse(self) -> Self:
        if not self.kind.stores_rows and any(check.severity == "reject" for check in self.checks.values()):
            raise ValueError(f'a {self.kind} stores no rows, so a check has none to reject. Use severity = "error".')
        return self

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        """The SELECT's columns that each setting names."""
        indexed = tuple(column for index in self.indexes for column in index)
        return {"key": self.key, "year": _present(self.year), "indexes": indexed, "renamed": tuple(self.renamed)}


class StageHeader(Header, FileOptions):
    """The header of a staged table."""

    source: Names = Field(min_length=1)
    changed_at: Names = ()
    compare: Compare = "checksum"
    where: str | None = None
    delete_log: str | None = None
    max_deletes: float = Field(default=0.25, ge=0, le=1)
    max_updates: float | None = Field(default=None, ge=0, le=1)
    ignore: Names = ()
    mask: dict[Name, Mask] = {}
    row_policy: bool = False  # a policy at the source is known to hide rows
    max_errors: int = Field(default=100, ge=0)
    optional: bool | Names = False  # or the systems at which it is
    refresh_days: int | None = Field(default=None, ge=0)
    year_cutoff: int | None = Field(default=None, ge=1, le=9998)
    types: dict[Name, Annotated[SqlType, BeforeValidator(lambda text: SqlType.parse(str(text)))]] = {}

    @model_validator(mode="after")
    def _window_has_something_to_read(self) -> Self:
        if self.compare == "window" and not (self.changed_at or self.year):
            raise ValueError('compare = "window" would read nothing. Give `changed_at` or `year`.')
        return self

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.keyless and (self.delete_log or self.compare in ("keys", "window")):
            raise ValueError('a keyless table has no keys to compare or log. Use compare = "checksum" or "full" alone.')
        if unknown := set(() if isinstance(self.optional, bool) else self.optional) - set(self.source):
            raise ValueError(
                f"`optional` names `{min(unknown)}`, which is not in `source`. Give true, or such systems."
            )
        if needed := [name for name in self.ignore if name in (*self.key, self.year)]:
            raise ValueError(f"`{needed[0]}` is the key or the year, so a change in it cannot be ignored.")
        return self

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        return super().named_columns() | {
            "changed_at": self.changed_at,
            "types": tuple(self.types),
            "ignore": self.ignore,
            "mask": tuple(self.mask),
        }


class ModelHeader(Header):
    """A table or a view; dimensions and facts add to it."""

    slice: Names = ()
    export: Annotated[Export, _shorthand_for("path")] | None = None
    row_access: RowAccess | None = None
    storage: Literal["columnstore", "page"] | None = None  # where the warehouse has such a choice

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        return super().named_columns() | {
            "slice": self.slice,
            "row_access": self.row_access.on if self.row_access else (),
        }


class DimensionHeader(ModelHeader):
    effective: Name | None = None
    overwrite: Names = ()

    @model_validator(mode="after")
    def _roles_are_apart(self) -> Self:
        roles = [*self.key, *self.overwrite, *_present(self.effective)]
        if repeated := [column for column in roles if roles.count(column) > 1]:
            raise ValueError(f"`{repeated[0]}` may be in only one of `key`, `effective` and `overwrite`.")
        return self

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        return super().named_columns() | {"effective": _present(self.effective), "overwrite": self.overwrite}


class FactHeader(ModelHeader):
    lookups: dict[Name, Lookup] = {}
    max_unknown: float = Field(default=0.01, ge=0, le=1)  # share of rows, beyond which a check warns

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        looked_up = {f"lookups.{name}": (*lookup.on, *_present(lookup.at)) for name, lookup in self.lookups.items()}
        return super().named_columns() | looked_up


class ProcedureHeader(Header):
    depends_on: Names = ()


class ExternalHeader(Header):
    """The header of a table that something else fills."""

    @model_validator(mode="after")
    def _asks_for_no_writing(self) -> Self:
        if given := sorted(self.model_fields_set & {"indexes", "renamed_from", "renamed", "year"}):
            raise ValueError(f"marq only reads an external table, and whole, so `{given[0]}` has no meaning here.")
        return self


def _present(name: str | None) -> tuple[str, ...]:
    return (name,) if name else ()
