"""Proving the numbers: verify, freeze and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import (
    JsonOption,
    ProjectOption,
    examples,
    open_engine,
    open_project,
    parse_time,
)
from marq_assets.cli.output import counted, print_json, print_table, say
from marq_assets.cli.reading import TIME_HELP, reading_warehouse, shown, shown_key
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.audit.comparison import Comparison

commands = typer.Typer()
SelectOption = Annotated[
    list[str] | None, typer.Option(metavar="SEL", help="schema.table, or Dagster's selection syntax. Default: all.")
]
LimitOption = Annotated[int, typer.Option(min=1, metavar="N", help="The most keys to show of each kind, for a table.")]


@commands.command(epilog=examples("marq verify", "marq verify --select ps.ps_job --json"))
def verify(
    select: SelectOption = None, limit: LimitOption = 50, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Compare every table with its source or its SELECT, by value.

    Changes nothing. Names each key and column that differs, and the command that repairs them. Exits 1 if any does.
    """
    from marq_assets.audit import verify as verifying
    from marq_assets.cli.running import selected_tables

    verdicts = []
    with open_engine(open_project(project), read_only=True) as engine:
        for verdict in verifying.verify(engine, selected_tables(engine.project, select), limit):
            verdicts.append(verdict)
            if not as_json:
                found = verdict.comparison
                told = filter(
                    None,
                    ("" if verdict.problem and not found.differences else _tally(found), verdict.problem, verdict.note),
                )
                status, color = ("ok", None) if verdict.ok else ("differs", "red")
                say(f"{status:<8} {verdict.table} against {verdict.against}: {' '.join(told)}", color)
                print_differences(found, {"missing": "missing", "extra": "extra"}, "is {found}, should be {expected}")
    tables, differing = {v.table for v in verdicts}, {v.table for v in verdicts if not v.ok}
    repair = verifying.repair(engine.project, verdicts)
    if as_json:
        print_json(
            {"ok": not differing, "repair": repair or None, "verdicts": [vars(v) | {"ok": v.ok} for v in verdicts]}
        )
    elif differing:
        say(f"\n{len(differing):,} of {counted(len(tables), 'table')} failed.", "red")
        say(f"A source that has changed since the last load differs too. To repair:\n\n  {repair}")
    else:
        say(f"\nNo differences in {counted(len(tables), 'table')}.", "green")
    raise typer.Exit(1 if differing else 0)


def _tally(found: "Comparison") -> str:
    counts = {"changed": found.changed, "missing": found.missing, "extra": found.extra}
    return ", ".join([counted(found.rows, "row"), *(f"{rows:,} {kind}" for kind, rows in counts.items() if rows)]) + "."


def print_differences(found: "Comparison", sides: Mapping[str, str], change: str) -> None:
    for sample in found.samples:
        values = (
            f"{name} " + change.format(expected=shown(a), found=shown(b)) for name, (a, b) in sample.values.items()
        )
        say(f"  {sides.get(sample.kind, sample.kind)}: {shown_key(sample.key)}" + "".join(f"; {v}" for v in values))
    if found.differences > len(found.samples):
        say(f"  ... and {found.differences - len(found.samples):,} more. Raise --limit to see them.")


@commands.command(
    epilog=examples(
        "marq freeze census_2025 --as-of 2025-11-01T23:59-06:00", "marq freeze --list", "marq freeze census_2025 --drop"
    )
)
def freeze(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Its schemas are NAME_<schema>.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help=TIME_HELP)] = None,
    select: SelectOption = None,
    listing: Annotated[bool, typer.Option("--list", help="List the freezes.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Drop the freeze NAME.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Build today's models from the rows known at a time.

    No later run changes a freeze.
    """
    from marq_assets.audit import freeze as freezing
    from marq_assets.cli.running import selected_tables

    if [as_of is not None, listing, drop].count(True) != 1 or listing == (name is not None):
        raise ProjectError("Give one of: NAME --as-of TIME, NAME --drop, or --list.")
    if name is None:
        _list_freezes(project, as_json)
    elif as_of is None:
        with open_engine(open_project(project), read_only=False) as engine:
            dropped = freezing.drop_freeze(engine.warehouse, name)
        print_json(dropped) if as_json else say(f"Dropped the freeze {name}, with {counted(len(dropped), 'table')}.")
    else:
        moment = parse_time("--as-of", as_of)
        with open_engine(open_project(project), read_only=False) as engine:
            rows = freezing.freeze(engine, name, moment, selected_tables(engine.project, select))
        if as_json:
            return print_json({"freeze": name.lower(), "as_of": moment, "rows": rows})
        print_table(["table", "rows"], [(table, "view" if count is None else count) for table, count in rows.items()])
        say(f"\nFroze these as of {moment} UTC, with current_date {engine.project.date_of(moment)}.", "green")
    return None


def _list_freezes(project: Path | None, as_json: bool) -> None:
    from collections import Counter

    from marq_assets.state.freezes import frozen_tables

    with reading_warehouse(project) as warehouse:
        counts = Counter((f.freeze, f.as_of, f.frozen_at, f.frozen_by) for f in frozen_tables(warehouse))
    headings, rows = ["freeze", "as_of", "frozen_at", "frozen_by", "tables"], [(*row, n) for row, n in counts.items()]
    if as_json:
        print_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        print_table(headings, rows) if rows else say("There are no freezes.")


@commands.command(epilog=examples("marq report", "marq report --out /srv/www/warehouse.html"))
def report(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: report.html in the project.")] = None,
    project: ProjectOption = None,
) -> None:
    """Write one HTML page of charts, which needs no network."""
    from marq_assets.audit.report import write_report

    with open_engine(open_project(project), read_only=True) as engine:
        say(str(write_report(engine, out)))
