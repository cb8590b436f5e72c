"""An imported table's file, of any kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from marq_assets.onboarding.draft import Outcome, existing_file, file_of, toml_comment, toml_value
from marq_assets.onboarding.new_files import write_new
from marq_assets.project.errors import MarqError
from marq_assets.project.kinds import TableKind
from marq_assets.project.macros import read_macros
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.table_file import TableFile
from marq_assets.project.tables import Table

DRAFT_SUFFIX = ".draft"  # a project reads only files that end in .sql


@dataclass
class ImportedFile(Outcome):
    """What became of one table of a package."""

    kind: str = ""
    draft: bool = False


@dataclass(eq=False)
class TableText:
    """A table's file, before it is written."""

    name: TableName
    kind: TableKind
    description: str
    body: str = ""
    key: tuple[str, ...] = ()
    key_from: str = ""
    settings: dict[str, object] = field(default_factory=dict)
    sections: dict[str, Mapping[str, object]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)  # the table is right without these
    gaps: list[str] = field(default_factory=list)  # it would be wrong without these, so it is a draft

    @property
    def keyless(self) -> bool:
        return self.kind.stores_rows and not self.key

    def text(self) -> str:
        lines = [f"kind = {_value(self.kind)}", f"description = {_value(self.description)}"]
        lines += [f"key = {_value(self.key)}  {toml_comment(f'from {self.key_from}')}"] if self.key else []
        lines += ["keyless = true"] if self.keyless else []
        lines += [f"{name} = {_value(value)}" for name, value in self.settings.items() if value is not None]
        remarks = [*(f"TO DO: {text}" for text in (*self.gaps, *self.to_do)), *self.notes]
        remarks += [f"When it is right, take {DRAFT_SUFFIX} off this file's name."] if self.gaps else []
        lines += ["", *map(toml_comment, dict.fromkeys(remarks))] if remarks else []
        for section, entries in self.sections.items():
            if entries:
                lines += ["", f"[{section}]", *(f"{_key(name)} = {_value(v)}" for name, v in entries.items())]
        return "\n".join(["/*", *lines, "*/", self.body, ""])

    def table(self, project: Project) -> Table:
        """As the project would read it. Raises ProjectError."""
        with TemporaryDirectory() as folder:
            write_new(path := Path(folder, file_of(self.name)), self.text())
            return TableFile(path, project.settings.updated(tables={})).table(frozenset())

    def save(self, root: Path) -> ImportedFile:
        kept = existing_file(root, self.name)
        draft = bool(self.gaps) and not kept
        file = file_of(self.name) + DRAFT_SUFFIX * draft
        if kept or not write_new(root / file, self.text()):
            return ImportedFile(self.name, file, written=False, kind=self.kind, draft=draft)
        notes = list(dict.fromkeys(self.notes))
        return ImportedFile(
            self.name, file, True, self.key, self.key_from, notes, keyless=self.keyless, kind=self.kind, draft=draft
        )


def existing_table(project: Project, name: TableName) -> Table | None:
    """The project's own table of that name, if it has one that can be read."""
    try:
        path = existing_file(project.root, name)
        return TableFile(path, project.settings, read_macros(project.root)).table(frozenset()) if path else None
    except MarqError:
        return None


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else toml_value(name)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(name)} = {_value(part)}" for name, part in value.items()) + " }"
    if isinstance(value, str) and "\n" in value:
        lines = (toml_value(line)[1:-1].replace('\\"', '"').replace('"""', '""\\"') for line in value.split("\n"))
        return '"""\n' + "\n".join(lines) + '\n"""'
    return toml_value(value) if isinstance(value, Sequence) else str(value).lower()
