"""Printing. Text is never read as markup or as terminal escapes, and is plain and unwrapped when piped."""

import json
import logging
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum

import typer

from marq_assets.project.secrets import scrub

_LONGEST_LOGGED = 20_000
# Control characters but for tab and line feed, and the marks that reorder text on the screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text, with whatever a terminal would obey spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "", color: str | None = None, *, bold: bool = False) -> None:
    """A message on standard output, without passwords. The colour shows only on a terminal."""
    typer.secho(printable(scrub(text)), fg=color, bold=bold or None)


def complain(text: str, color: str | None = "red") -> None:
    """Like `say`, on standard error."""
    typer.secho(printable(scrub(text)), fg=color, err=True)


def warn(text: str) -> None:
    complain(f"Warning: {text}", "yellow")


def tell_of_waiting(text: str) -> None:
    complain(text, color=None)


class _Told(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(f"{datetime.fromtimestamp(record.created):%H:%M:%S} {record.getMessage()[:_LONGEST_LOGGED]}", None)


def show_log(verbosity: int) -> None:
    """On standard error, without passwords: each load from 1, and each statement from 2."""
    logger = logging.getLogger("marq_assets")
    logger.setLevel((logging.WARNING, logging.INFO, logging.DEBUG)[min(verbosity, 2)])
    logger.handlers, logger.propagate = [_Told()], False


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cell(value: object) -> str:
    """A value on one line. NULL is blank."""
    return "" if value is None else printable(as_text(value)).replace("\n", "\\n").replace("\t", "\\t")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, numbers to the right. One line a row, however wide, so that no value is cut or wrapped."""
    from rich.cells import cell_len

    values = list(rows)
    lines = [[cell(value) for value in row] for row in (headings, *values)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(_is_number(row[place]) for row in values) for place in range(len(headings))]
    lines.insert(1, ["-" * width for width in widths])
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        padded = (gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True))
        typer.secho("  ".join(padded).rstrip(), bold=number == 0 or None)


def print_json(value: object) -> None:
    typer.echo(to_json(value))


def to_json(value: object) -> str:
    """Dataclasses are objects, times are ISO text, and decimals are numbers with every digit kept."""
    if is_dataclass(value) and type(value).__str__ is object.__str__:
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{json.dumps(str(name))}: {to_json(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(map(to_json, value)) + "]"
    if isinstance(value, float | Decimal):
        return as_text(value) if math.isfinite(value) else json.dumps(str(value))
    if isinstance(value, date | time):
        return json.dumps(value.isoformat())
    return json.dumps(value if value is None or isinstance(value, int) else as_text(value))


def is_terminal() -> bool:
    """Whether a person is watching standard output, so that progress may be drawn."""
    return sys.stdout.isatty()


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def as_text(value: object) -> str:
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return str(value.value if isinstance(value, Enum) else value)
