"""One file of tests/, and where in it a mistake is."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from marq_assets.project.declaration import Declaration, Name, Variables, parse_toml, read_text
from marq_assets.project.errors import ProjectError, suggestion

TomlRow = dict[Name, Any]
_FORMS = {
    "table": 'Name the model, as in table = "dm.pay_total".',
    "today": "Write a date with no quotes, as in today = 2024-06-30.",
    "expect": "Above any [section], list the rows, as in expect = [{ id = 1, total = 30 }].",
    "given": 'Under [given], list each input\'s rows, as in "ps.pay" = [{ id = 1, amount = 10 }].',
    "types": 'Under [types], write as in "ps.pay" = { amount = "decimal(9, 2)" }.',
    "vars": "Under [vars], give each a text, number, date or boolean, or a list of them.",
}


class Example(Declaration):
    """Some rows of a model's inputs, and the rows that it must make of them."""

    table: Name
    description: str = ""
    today: date | None = Field(default=None, strict=True)
    expect: list[TomlRow]
    given: dict[Name, list[TomlRow]] = {}
    types: dict[Name, dict[Name, str]] = {}
    vars: Variables = {}


class ExampleFile:
    """A test's text."""

    def __init__(self, root: Path, path: Path) -> None:
        self.path, self.place = path, path.relative_to(root).as_posix()
        self.name = self.place.removeprefix("tests/").rpartition(".")[0]

    def read(self) -> Example:
        fields = parse_toml(read_text(self.path, self.place), self.place)
        for name in fields.keys() - Example.model_fields.keys():
            known = Example.model_fields
            cure = suggestion(name, known) or f" The settings here are: {', '.join(known)}."
            raise self.mistake(f"unknown setting `{name}`.{cure}", name)
        for section in ("given", "types", "vars"):
            if isinstance(fields.get(section), dict):
                for name in fields[section].keys() & {"table", "expect"} - fields.keys():
                    raise self.mistake(f"`{name}` stands under [{section}]. Move it above every [section].", name)
        for section in fields.keys() & {"given", "types"}:
            fields[section] = _by_full_name(fields[section])
        try:
            return Example.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            words = [part for part in fault["loc"] if isinstance(part, str)]
            cause = "is missing" if fault["type"] == "missing" else "cannot be read"
            raise self.mistake(f"`{words[0]}` {cause}. {_FORMS.get(words[0], fault['msg'])}", *fault["loc"]) from None

    def mistake(self, message: str, *way: str | int) -> ProjectError:
        """`way` leads to the place: names, and a row's number in its list."""
        text = re.sub(r"""("(?:\\.|[^"\\\n])*"|'[^'\n]*')|#.*""", r"\1", read_text(self.path, self.place))
        start, last = 0, ""
        for step in way:
            is_row = isinstance(step, int)
            pattern = rf"\{{|(?<=\[\[)[^\n\]]*{last}\W?\]\]" if is_row else rf"(?<![\w.]){re.escape(str(step))}\b"
            places = [found.start() for found in re.finditer(pattern, text, re.IGNORECASE)]
            origin = text.rfind("\n", 0, start) + 1 if is_row else start
            places = [place for place in places if place >= origin][step if isinstance(step, int) else 0 :]
            start, last = places[0] if places else start, re.escape(str(step))
        return ProjectError(f"{self.place}, line {text.count(chr(10), 0, start) + 1}: {message}")


def example_files(root: Path) -> list[ExampleFile]:
    files = (ExampleFile(root, path) for path in sorted((root / "tests").rglob("*.[tT][oO][mM][lL]")))
    return [file for file in files if "/." not in file.place]


def _by_full_name(section: Any) -> Any:
    """Without quotes, TOML reads ps.pay as `pay` within `ps`."""
    if not isinstance(section, Mapping):
        return section
    named: dict[str, Any] = {}
    for name, part in section.items():
        is_schema = "." not in name and isinstance(part, Mapping)
        named |= {f"{name}.{table}": inner for table, inner in part.items()} if is_schema else {name: part}
    return named
