"""A staged table's file, before it is written."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from marq_assets.databases import dialect_named
from marq_assets.onboarding.new_files import write_new
from marq_assets.project.names import BOOKKEEPING_PREFIX, HISTORY_COLUMNS, STAGE_COLUMNS, TableName
from marq_assets.project.queries import DUCKDB
from marq_assets.project.settings import Settings
from marq_assets.project.table_file import LONGEST_NAME, TableFile, output_names
from marq_assets.project.tables import StagedTable
from marq_assets.project.validation import validate

_MARQS_COLUMNS = {column.name for column in (*STAGE_COLUMNS, *HISTORY_COLUMNS)}


@dataclass
class Outcome:
    """What became of one table."""

    table: TableName
    file: str
    written: bool  # a file that the project has already stays as it is
    key: tuple[str, ...] = ()
    key_from: str = ""
    notes: Sequence[str] = ()
    error: str | None = None  # why no file could be drafted
    keyless: bool = False
    external: bool = False

    @property
    def needs_key(self) -> bool:
        return self.written and not (self.key or self.keyless or self.external)


@dataclass
class Draft:
    """A table's file, before it is written."""

    name: TableName
    system: str
    description: str
    query: exp.Query
    dialect: str | None = None
    key: tuple[str, ...] = ()
    key_from: str = ""
    changed_at: str | None = None
    year: str | None = None
    notes: list[str] = field(default_factory=list)  # kept in the file as comments
    keyless: bool = False
    hashed: tuple[str, ...] = ()  # the columns under [mask]

    @property
    def file(self) -> str:
        return file_of(self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return output_names(self.query, self.file)

    def text(self) -> str:
        about_key = f"from {self.key_from}" if self.key else "TO DO: list the columns that identify a row"
        optional = {"changed_at": self.changed_at, "year": self.year, "dialect": self.dialect}
        lines = [
            'kind = "stage"',
            f"description = {toml_value(self.description)}",
            f"source = {toml_value(self.system)}",
            "keyless = true" if self.keyless else f"key = {toml_value(self.key)}  {toml_comment(about_key)}",
            *(f"{setting} = {toml_value(value)}" for setting, value in optional.items() if value),
            *(["", *map(toml_comment, self.notes)] if self.notes else []),
            *(["", "[mask]", *(f'{toml_value(name)} = "hash"' for name in self.hashed)] if self.hashed else []),
        ]
        return "\n".join(["/*", *lines, "*/", in_house_style(self.query, self.dialect or DUCKDB), ""])

    def table(self, settings: Settings) -> StagedTable:
        """The table as the project would read it, with any key. Raises ProjectError for a file that it would refuse."""
        with TemporaryDirectory() as folder:
            path = Path(folder, self.file)
            write_new(path, replace(self, key=self.key or self.columns[:1], keyless=False).text())
            table = TableFile(path, settings.updated(tables={})).table(frozenset())
        assert isinstance(table, StagedTable)
        validate(table, {})
        return table

    def save(self, root: Path) -> Outcome:
        written = write_new(root / self.file, self.text())
        return Outcome(self.name, self.file, written, self.key, self.key_from, self.notes, keyless=self.keyless)


def file_of(name: TableName) -> str:
    return f"sql/{name.schema}/{name.table}.sql"


def existing_file(root: Path, name: TableName) -> Path | None:
    paths = root.glob(f"sql/{_in_any_case(name.schema)}/{_in_any_case(f'{name.table}.sql')}")
    return next(paths, None)


def table_name(schema: str, table: str) -> TableName:
    """The nearest name that a folder and a file may have."""
    return TableName(*(re.sub(r"[^a-z0-9_]", "_", part.lower())[:LONGEST_NAME] for part in (schema, table)))


def column_name(name: str) -> str:
    """A source's column under a name that marq does not keep for itself."""
    name = name.lower()
    return f"source_{name}" if name.startswith(BOOKKEEPING_PREFIX) or name in _MARQS_COLUMNS else name


def identifier(name: str, dialect: str | None = None) -> exp.Identifier:
    """Bare and in lower case where that means the same to the source; otherwise quoted, as the source spells it."""
    exact = bool(dialect) and sqlglot.Dialect.get_or_raise(dialect).case_sensitive(name)
    bare = (
        not exact and name.lower() not in dialect_named(dialect or "").reserved_words and _can_stand_bare(name.lower())
    )
    return exp.Identifier(this=name.lower() if bare else name, quoted=not bare)


def named(value: exp.Expr, name: str) -> exp.Expr:
    is_so_named = isinstance(value, exp.Column) and value.name.lower() == name
    return value if is_so_named else exp.Alias(this=value, alias=identifier(name))


@cache
def _can_stand_bare(name: str) -> bool:
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
        return False
    try:
        query = sqlglot.parse_one(f"select {name}, 1 as {name}, {name} from {name}", read=DUCKDB)
    except SqlglotError:
        return False
    return [part.name for part in query.find_all(exp.Identifier)] == [name] * 4


def in_house_style(query: exp.Query, dialect: str) -> str:
    """One column a line, and keywords in lower case."""
    text = query.sql(dialect, pretty=True, pad=4, indent=4, normalize_functions="lower")
    letters = list(text)
    names = {part.name for part in query.find_all(exp.Identifier)}
    for token in sqlglot.tokenize(text, read=dialect):
        word = text[token.start : token.end + 1]
        if re.fullmatch(r"[A-Z_ ]+", word) and word not in names:
            letters[token.start : token.end + 1] = word.lower()
    return "".join(letters)


def _in_any_case(name: str) -> str:
    return "".join(f"[{letter}{letter.upper()}]" for letter in name)


def toml_value(value: str | Sequence[str]) -> str:
    """JSON's strings and arrays are TOML's too. Nothing in them may open or close the comment around the header."""
    text = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return text.replace("*/", "*\\u002f").replace("/*", "\\u002f*")


def toml_comment(text: str) -> str:
    one_line = "".join(letter if letter.isprintable() else " " for letter in text)
    return "# " + one_line.replace("*/", "* /").replace("/*", "/ *")
