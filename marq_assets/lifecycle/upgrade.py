"""`marq upgrade`: brings a project's copies of the shipped files up to this release."""

import re
import shutil
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Literal

from marq_assets.lifecycle.upgrade_merge import has_conflict, merged
from marq_assets.project.declaration import read_text
from marq_assets.project.errors import ProjectError
from marq_assets.project.kinds import TableKind
from marq_assets.project.macros import read_macros
from marq_assets.project.names import TableName
from marq_assets.project.queries import parse_query, table_references
from marq_assets.project.settings import read_settings
from marq_assets.project.shipped import (
    RECORD_FILE,
    SHIPPED_FOLDERS,
    first_release_files,
    record_of,
    recorded_files,
    shipped_files,
    shipped_root,
)
from marq_assets.project.table_file import TableFile


@dataclass(frozen=True)
class FileStep:
    """What an upgrade does with one file."""

    file: str
    action: Literal["added", "updated", "merged", "conflict", "left out", "kept"]
    note: str = ""
    text: str | None = None  # to be written
    rekeyed: TableName | None = None  # a staged table whose key it changes


class Upgrade:
    """Worked out whole before anything is written. The base of each merge is the project's record."""

    def __init__(self, root: Path, release: Path | None = None) -> None:
        self._root, self._release = root, release or shipped_root()
        self._settings = read_settings(root).updated(tables={})
        self._new, recorded = shipped_files(self._release), recorded_files(root)
        self._base = first_release_files() if recorded is None else recorded
        paths = (path for folder in SHIPPED_FOLDERS for path in (root / folder).rglob("*") if path.is_file())
        self._paths = {path.relative_to(root).as_posix().lower(): path for path in paths}
        self._own = {file: read_text(self._paths[file], file) for file in self._new | self._base if file in self._paths}
        # With no record, a file of the same name may be the site's own work, as from `marq add`.
        self.has_shipped_files = any(
            recorded is not None or _resemble(self._own[file], text)
            for file, text in self._base.items()
            if file in self._own
        )

    @cached_property
    def steps(self) -> list[FileStep]:
        files = sorted(self._new | self._base) if self.has_shipped_files else []
        return [step for file in files if (step := self._step(file))]

    @property
    def grants(self) -> list[str]:
        """The source tables that the staged files will read, and did not before."""
        written = {step.file: self._new[step.file] for step in self.steps if step.text is not None}
        before = (text for file, text in self._base.items() if file in self._own)
        return sorted(_source_tables(written.values()) - _source_tables(before)) if written else []

    def apply(self) -> None:
        """The record comes last, so that an interrupted upgrade can be repeated."""
        if not self.has_shipped_files:
            return
        record = dict(self._new)
        for step in self.steps:
            if step.text is not None:
                _replace(self._paths.get(step.file, self._root / step.file), step.text)
            elif step.file in self._new:  # it is offered again next time
                del record[step.file]
                record |= {step.file: self._base[step.file]} if step.file in self._base else {}
        if record != recorded_files(self._root):
            _replace(self._root / RECORD_FILE, record_of(record))

    def _step(self, file: str) -> FileStep | None:
        own, base, new = self._own.get(file), self._base.get(file), self._new.get(file)
        if own is not None and has_conflict(own):
            return FileStep(file, "conflict", "It still has the marks of an earlier conflict.")
        if new is None:
            return None if own is None else FileStep(file, "kept", "marq no longer ships it, so it is now yours.")
        if new in (own, base) or (own is None and base is not None):
            return None
        if lacking := self._lacking.get(file):
            note = f"This release's file needs {lacking}, which the project does not have."
            return FileStep(file, "left out" if own is None else "kept", note)
        if own is None:
            return FileStep(file, "added", text=new)
        text = merged(own, base or "", new)
        if has_conflict(text):
            note = "" if base else "marq now ships a file of this name."
            return FileStep(file, "conflict", note, text, _rekeyed(file, own, text))
        action: Literal["updated", "merged"] = "updated" if own == base else "merged"
        return None if text == own else FileStep(file, action, text=text, rekeyed=_rekeyed(file, own, text))

    @cached_property
    def _lacking(self) -> dict[str, str]:
        """The files that cannot be brought, each with the deleted table that it needs, itself or through others."""
        needs = {file: self._needs(file) for file in self._new if self._deleted and self._is_behind(file)}
        lacking = {
            file: str(name)
            for file, names in needs.items()
            for name in names
            if _file_of(name) in self._deleted and str(name) not in self._base.get(file, "")
        }
        while further := {
            file: lacking[other]
            for file, names in needs.items()
            for other in map(_file_of, names)
            if other in lacking and file not in lacking
        }:
            lacking |= further
        return lacking

    def _is_behind(self, file: str) -> bool:
        return file not in self._deleted and self._new[file] not in (self._own.get(file), self._base.get(file))

    @cached_property
    def _deleted(self) -> set[str]:
        return {file for file in self._base if file not in self._own and file.startswith("sql/")}

    def _needs(self, file: str) -> list[TableName]:
        if file.startswith("tests/"):
            return [TableName.parse(tomllib.loads(self._new[file])["table"])]
        if not file.startswith("sql/"):
            return []
        table = TableFile(self._release / file, self._settings, read_macros(self._release))
        in_checks = (name for check in table.header.checks.values() for name in re.findall(r"\w+\.\w+", check.sql))
        return sorted({name.owner for name in (*table.upstream(), *map(TableName.parse, in_checks))})


def _file_of(name: TableName) -> str:
    return f"sql/{name.schema}/{name.table}.sql"


def _resemble(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.split(), other.split(), autojunk=False).ratio() > 0.6


def _is_staged(text: str) -> bool:
    """A header with a conflict in it is not TOML."""
    return bool(re.search(rf"""(?m)^kind\s*=\s*["']{TableKind.STAGE}["']""", text))


def _source_tables(shipped: Iterable[str]) -> set[str]:
    queries = (parse_query(text.partition("*/")[2], "a shipped file") for text in shipped if _is_staged(text))
    return {table.name.lower() for query in queries for table in table_references(query)}


def _rekeyed(file: str, own: str, text: str) -> TableName | None:
    """Within a conflict, either side's key may be chosen."""

    def keys(version: str) -> set[frozenset[str]]:
        settings = re.findall(r"""(?m)^key\s*=\s*(\[[^\]]*\]|".*?"|'.*?')""", version.partition("*/")[0])
        return {frozenset(re.findall(r"\w+", setting.lower())) for setting in settings}

    return TableName(*Path(file).with_suffix("").parts[-2:]) if _is_staged(own) and keys(own) != keys(text) else None


def _replace(path: Path, text: str) -> None:
    """In one step, and with the line ends that it has."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_there = path.exists()
        draft.write_text(text, encoding="utf-8", newline="\r\n" if is_there and b"\r\n" in path.read_bytes() else "\n")
        if is_there:
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise ProjectError(f"{path} cannot be written: {error.strerror}. Mend that, and upgrade again.") from None
