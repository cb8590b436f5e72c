"""Who may do what in a warehouse."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from marq_assets.project.names import WORK_SCHEMA, TableName
from marq_assets.project.tables import fingerprint
from marq_assets.project.types import TEXT, Column, SqlType
from marq_assets.warehouse.role import Owner, Role
from marq_assets.warehouse.syntax import quoted, relation

RULE_PREFIX = "marq_rows_"


@dataclass(frozen=True)
class RowRule:
    """A reader sees the rows whose `on` columns equal those of a row that has their login in the access table."""

    protected: TableName
    on: tuple[Column, ...]
    table: TableName  # the access table
    live: str  # a condition on it as `t`
    login: str
    given: tuple[Column, ...]  # its own columns for `on`
    exempt: str  # marq's login

    @property
    def function(self) -> TableName:
        """Any change of the rule gives another name, so the catalogue alone tells whether it is in force."""
        return TableName(WORK_SCHEMA, RULE_PREFIX + fingerprint(self))

    @property
    def types(self) -> list[SqlType]:
        """In which each pair is compared. A file gives a number as text."""
        return [own.type.widened(given.type) or TEXT for own, given in zip(self.on, self.given, strict=True)]


class Access(Role[Owner], ABC):
    """Privileges: marq's own, and its readers'."""

    has_logins = True
    views_pass_policies = False  # a view shows what its owner may see, so must filter the rows itself

    @abstractmethod
    def lacking(self, schemas: Sequence[str]) -> list[str]:
        """What a load needs and marq's login lacks, each as its cure. Writes nothing."""

    def readers_wait(self) -> str:
        """The cure, if reports would wait for a load and a setting of the database could spare them."""
        return ""

    def grantee(self, reader: str) -> str | None:
        """The user or role as the catalogue spells it, if there is one."""
        raise NotImplementedError

    def readers(self, name: TableName) -> set[str]:
        """Those who have been granted SELECT on the whole of it."""
        raise NotImplementedError

    def grant(self, name: TableName, reader: str) -> None:
        self.warehouse.execute(f"grant select on {relation(name)} to {quoted(reader)}")

    def revoke(self, name: TableName, reader: str) -> None:
        self.warehouse.execute(f"revoke select on {relation(name)} from {quoted(reader)} cascade")

    def protect(self, name: TableName, rule: RowRule | None) -> bool:
        """Make marq's own policy on a table be this one. Users' policies are left alone. Whether it changed."""
        raise NotImplementedError

    def visible(self, rule: RowRule) -> str:
        """A condition on `t` that is true for the rows that whoever is signed in may see."""
        raise NotImplementedError

    def view_text(self, name: TableName) -> str:
        raise NotImplementedError

    def seal_view(self, name: TableName) -> None:
        """Keep a reader's own conditions from running before the view's."""
        return

    def write_copy(self, path: Path, names: Sequence[TableName]) -> None:
        """Replace a file of these tables in one step. For an engine whose readers would hold up a load."""
        raise NotImplementedError

    def wipe_free_space(self) -> bool:
        """Outside a transaction. Whether what was deleted has left the disk too. On a server that is a DBA's job."""
        return False

    def _granting(self, grants: Iterable[str]) -> list[str]:
        return [f"{grant} to {quoted(self.warehouse.user)};" for grant in dict.fromkeys(grants)]
