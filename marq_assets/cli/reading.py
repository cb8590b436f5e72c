"""Looking into the warehouse: sql, history and render."""

import re
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, open_project, parse_time
from marq_assets.cli.output import (
    as_text,
    is_terminal,
    print_json,
    print_table,
    printable,
    say,
    tell_of_waiting,
    to_json,
    warn,
)
from marq_assets.project.errors import MarqError
from marq_assets.project.secrets import scrub

if TYPE_CHECKING:
    from marq_assets.warehouse.base import Row, Warehouse

commands = typer.Typer()
_PAGE_ROWS = 10_000  # a table's columns are aligned over this many rows at a time
_NEEDS_QUOTES = re.compile(r'[",\r\n]|^\s|\s$|^$')
TIME_HELP = "An ISO time, in UTC unless it has an offset. A date alone is 00:00 of that day."


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


@contextmanager
def reading_warehouse(folder: Path | None) -> Iterator["Warehouse"]:
    """Reads marq.toml alone: that is quicker, and works while a table's file is half written."""
    from marq_assets.engine.connections import open_warehouse
    from marq_assets.project.loader import project_root
    from marq_assets.project.project import Project
    from marq_assets.project.settings import read_settings

    root = project_root(folder)
    project = Project(root, read_settings(root), {}, {}, {})
    with closing(open_warehouse(project, read_only=True, on_wait=tell_of_waiting)) as warehouse:
        yield warehouse


@commands.command(
    epilog=examples(
        'marq sql "select status, count(*) from etl.load_log group by status"',
        'marq sql "select * from ps.ps_job" --as-of 2025-11-01T21:00 --format csv > jobs.csv',
        "marq sql - --format json < question.sql",
    )
)
def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="One SELECT in the warehouse's own SQL, or - for stdin.")
    ],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print rows.")] = Format.TABLE,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"Staged tables give the rows that were live then. {TIME_HELP}")
    ] = None,
    spreadsheet: Annotated[
        bool, typer.Option("--spreadsheet", help="In CSV, put ' before text that a spreadsheet would run as a formula.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Query the warehouse. It cannot write.

    CSV and JSON keep every digit. In CSV, NULL is an empty cell and empty text is "".
    """
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    with closing(_answer(project, text, None if as_of is None else parse_time("--as-of", as_of))) as answer:
        names, first = next(answer), list(islice(answer, 1))  # a query that fails at once prints nothing
        rows = chain(first, answer)
        if form is Format.JSON:
            sys.stdout.writelines(_json_lines(names, rows))
        elif form is Format.CSV:
            lines = _csv_lines(chain([names], rows), spreadsheet)
            sys.stdout.reconfigure(newline="")  # type: ignore[union-attr]
            sys.stdout.writelines(map(printable, lines) if is_terminal() else lines)
        else:
            print_table(names, islice(rows, _PAGE_ROWS))
            while page := list(islice(rows, _PAGE_ROWS)):
                print_table(names, page)
        sys.stdout.flush()


def _answer(folder: Path | None, text: str, as_of: datetime | None) -> Generator["Row", None, None]:
    """The names, then the rows. As a generator it keeps a closed pipe from being taken for the warehouse's fault."""
    from marq_assets.audit.query import answer

    with reading_warehouse(folder) as warehouse, answer(warehouse, text, as_of, warn) as result:
        yield tuple(result.names)
        yield from result.rows


def _json_lines(names: "Row", rows: Iterator["Row"]) -> Iterator[str]:
    keys: list[str] = []
    for name in names:
        while name in keys:  # an object cannot hold a name twice
            name += "_"
        keys.append(name)
    starts, separator = [f"{to_json(key)}: " for key in keys], ""
    yield "["
    for row in rows:
        yield f"{separator}{{{', '.join(start + to_json(value) for start, value in zip(starts, row, strict=True))}}}"
        separator = ",\n "
    yield "]\n"


def _csv_lines(rows: Iterator["Row"], spreadsheet: bool) -> Iterator[str]:
    """Python's csv module cannot tell NULL from empty text before 3.12."""
    if spreadsheet:
        from marq_assets.modeling.export import FORMULA_START

        rows = (tuple(re.sub(FORMULA_START, r"'\1", v) if isinstance(v, str) else v for v in row) for row in rows)

    def spelled(value: object) -> str:
        if value is None:
            return ""
        text = to_json(value) if isinstance(value, bool | list | tuple | dict) else as_text(value)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    return (",".join(map(spelled, row)) + "\n" for row in rows)


def shown(value: object) -> str:
    return "NULL" if value is None else repr(value) if isinstance(value, str) else as_text(value)


def shown_key(key: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in key.items())


@commands.command(
    epilog=examples(
        "marq history ps.ps_job 100245 0 2024-07-01 0",
        "marq history ps.ps_job 100245            every row whose key starts so",
        "marq history ps.ps_job effdt=2024-07-01 emplid=100245",
    ),
    context_settings={"ignore_unknown_options": True},  # a key may be negative
)
def history(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A staged table.")],
    key: Annotated[list[str], typer.Argument(metavar="KEY...", help="Values in the key's order; NULL for none.")],
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's row.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show one staged row's versions, and what changed in each.

    Exits 1 if marq has never seen the row.
    """
    from marq_assets.audit import history as tracing

    with reading_warehouse(project) as warehouse:
        lives = tracing.history(warehouse, table, key, source)
    if not lives:
        raise MarqError(f"marq has never seen a row of {table} with that key. Keys match exactly, in case and blanks.")
    if as_json:
        return print_json(lives)
    for number, life in enumerate(lives):
        say(f"{chr(10) * bool(number)}{shown_key(life.key)}, from {life.source}", bold=True)
        events: list[tuple[object, ...]] = []
        for before, version in zip([None, *life.versions], life.versions, strict=False):
            event = "first seen" if not before else "returned" if before.deleted_at else "changed"
            first = (f"{name} = {shown(value)}" for name, value in version.values.items() if name not in life.key)
            changes = (f"{name}: {shown(old)} -> {shown(new)}" for name, (old, new) in version.changes.items())
            lines = list(changes if before else first) or [""]
            events += [(version.valid_from, event, lines[0]), *((None, None, line) for line in lines[1:])]
            events += [(version.deleted_at, "deleted", None)] if version.deleted_at else []
        print_table(["load time (UTC)", "event", "values"], events)
    return None


@commands.command(epilog=examples("marq render ps.ps_job", "marq render dm.fact_payroll --dialect tsql"))
def render(
    table: Annotated[str, typer.Argument(metavar="TABLE")],
    dialect: Annotated[
        str | None,
        typer.Option(metavar="D", help="duckdb, postgres, tsql or, for a source, oracle. Default: the project's own."),
    ] = None,
    typed: Annotated[
        bool, typer.Option("--typed", help="Ask the warehouse for the types of a model's inputs, as a load does.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Print the SQL that a load would run. Needs no server.

    Only a server knows the columns' types, so a load may spell casts and hashes otherwise.
    """
    from marq_assets.audit import render as rendering
    from marq_assets.state.tables import stored_states

    opened, states = open_project(project), {}
    if typed:
        with reading_warehouse(project) as warehouse:
            states = stored_states(warehouse)
    for title, statement in rendering.render(opened, opened.table(table), dialect, states).items():
        ending = "\n;" if "--" in statement.strip().rpartition("\n")[2] else ";"
        typer.echo(printable(scrub(f"-- {title}\n{statement.strip().removesuffix(';')}{ending}\n")))
