"""The commands plan, test and upgrade."""

from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, open_project
from marq_assets.cli.output import complain, counted, print_json, print_table, say

if TYPE_CHECKING:
    from marq_assets.lifecycle.testing import ExampleResult

commands = typer.Typer()
_ROWS_SHOWN = 50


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
