"""The commands plan, test and upgrade."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, open_engine, open_project
from marq_assets.cli.output import complain, counted, print_json, print_table, say, warn
from marq_assets.cli.running import SelectOption, selected_tables
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.lifecycle.plan import TableChange
    from marq_assets.lifecycle.testing import ExampleResult
    from marq_assets.lifecycle.upgrade import Upgrade

commands = typer.Typer()
_ROWS_SHOWN = 50
_CAUSES_SHOWN = 3


@commands.command(epilog=examples("marq plan", 'marq plan --select "ps/ps_job*" --json'))
def plan(select: SelectOption = None, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show what your edits would change, and whether they compile.

    Reads no rows, and writes nothing. Exits 2 if a file would fail.
    """
    from marq_assets.cli.results import warn_of_unserved
    from marq_assets.engine import refuse_unportable
    from marq_assets.lifecycle.plan import plan as make_plan

    opened = refuse_unportable(open_project(project))
    warn_of_unserved(opened)
    names = selected_tables(opened, select) if select else None
    with open_engine(opened, read_only=True) as engine:
        made = make_plan(engine, names)
    if as_json:
        print_json(made)
    else:
        for change in made.tables:
            _show_change(change)
    for warning in made.warnings:
        warn(warning)
    for error in made.errors:
        complain(f"Error: {error}")
    if not as_json:
        counts = Counter(change.change for change in made.tables)
        summary = ", ".join(f"{count:,} {'with no file' if c == 'no file' else c}" for c, count in counts.items())
        verdict = f"{counted(len(made.errors), 'error')}." if made.errors else "Everything compiles."
        say(f"\n{summary}. {verdict}" if summary else f"No file differs from what production last built. {verdict}")
    raise typer.Exit(2 if made.errors else 0)


def _show_change(change: "TableChange") -> None:
    causes = ", ".join(map(str, change.because[:_CAUSES_SHOWN]))
    causes += f" and {more:,} more" if (more := len(change.because[_CAUSES_SHOWN:])) else ""
    why = f"from {change.renamed_from}" if change.renamed_from else causes and f"follows {causes}"
    say(f"{change.change:<11}{change.table}{why and f'  ({why})'}", bold=True)
    lines = [f"added    {name} {type_ or ''}".strip() for name, type_ in change.added.items()]
    if lines and change.change == "new":
        lines = [f"columns  {', '.join(change.added)}"]
    lines += [f"removed  {name}" for name in change.removed]
    lines += [f"retyped  {name} from {was} to {now}" for name, (was, now) in change.retyped.items()]
    lines += [f"renamed  {was} to {name}" for name, was in change.renamed.items()]
    for line in filter(None, (*lines, change.advice)):
        say(f"{'':<13}{line}")


@commands.command(epilog=examples("marq test", "marq test pay_total", "marq test dm.fact_payroll"))
def test(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="Tests, folders of them, or models. Default: all.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Try models on the example rows in tests/.

    Runs in memory, with no connection. Exits 1 if a model gives other rows than expected, and 2 if a test is wrong.
    """
    from marq_assets.lifecycle.testing import run_tests

    results = []
    for result in run_tests(open_project(project), names or ()):
        results.append(result)
        if not as_json:
            _show_result(result)
    failed = sum(not result.passed for result in results)
    if as_json:
        print_json([vars(result) | {"passed": result.passed} for result in results])
    elif results:
        say(f"\n{counted(len(results), 'test')}: " + (f"{failed:,} failed." if failed else "all passed."))
    else:
        say("There are no tests. Each is a .toml file in the project's tests/ folder.")
    raise typer.Exit(2 if any(result.mistake for result in results) else 1 if failed else 0)


def _show_result(result: "ExampleResult") -> None:
    if result.passed:
        return say(f"ok      {result.name}")
    say(f"FAILED  {result.name}", "red")
    if result.mistake:
        return complain(f"Error: {result.mistake}")
    if result.error:
        return say(f"{result.error}\n")
    say(f"{result.table} does not give the rows that {result.file} expects:")
    sides = {"expected": result.missing, "got": result.unexpected}
    print_table(
        ("", *result.columns),
        ((side, *map(_visible, row)) for side, rows in sides.items() for row in rows[:_ROWS_SHOWN]),
    )
    hidden = sum(len(rows[_ROWS_SHOWN:]) for rows in sides.values())
    return say(f"and {hidden:,} more.\n" if hidden else "")


def _visible(value: object) -> object:
    """So that NULL, a blank and no text at all can be told apart."""
    is_unclear = isinstance(value, str) and (value != value.strip() or value in ("", "NULL"))
    return "NULL" if value is None else f'"{value}"' if is_unclear else value


@commands.command(epilog=examples("marq upgrade --dry-run", "marq upgrade"))
def upgrade(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Tell what would change. Write nothing.")] = False,
    project: ProjectOption = None,
) -> None:
    """Merge this release's shipped files into the project's copies.

    Your edits stay, and so does the warehouse. Exits 1 on a conflict, which is marked in the file as git marks it.
    """
    from marq_assets.lifecycle.upgrade import Upgrade
    from marq_assets.project.loader import project_root

    work = Upgrade(project_root(project))
    for step in work.steps:
        say(f"{step.action:<10}{step.file}  {step.note}".rstrip(), "red" if step.action == "conflict" else None)
    if not dry_run:
        work.apply()
    counts = Counter(step.action for step in work.steps)
    if not counts:
        return say("The project is up to date." if work.has_shipped_files else "The project has no shipped files.")
    summary = ", ".join(f"{count:,} {action.replace('conflict', 'in conflict')}" for action, count in counts.items())
    say(f"\n{summary}.{' This was a dry run: nothing was written.' * dry_run}")
    for number, text in enumerate(_left_to_do(work), 1):
        say(f"{number}. {text}")
    if not (dry_run or counts["conflict"]):
        try:
            open_project(project)
        except ProjectError as error:
            warn(f"The project does not load as it stands. {error}")
    raise typer.Exit(1 if counts["conflict"] else 0)


def _left_to_do(work: "Upgrade") -> Iterator[str]:
    steps = work.steps
    if any(step.action == "conflict" for step in steps):
        yield "In each conflict, keep the lines that you want between <<<<<<< and >>>>>>>, and delete the marks."
    if grants := work.grants:
        yield f"Where you have their systems, ask for SELECT on these source tables: {', '.join(grants)}."
    for table in filter(None, (step.rekeyed for step in steps)):
        yield f"The key of {table} changes. If it has been loaded, run `marq rekey {table} --yes`."
    if any(step.text is not None for step in steps):
        yield "Run `marq plan` and `marq test`, then commit the project's files."
