"""Comparing two tables, or an environment with production."""

from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples, listed_names
from marq_assets.cli.output import counted, print_json, print_table, say
from marq_assets.cli.proving import LimitOption, print_differences
from marq_assets.cli.reading import reading_warehouse
from marq_assets.project.errors import MarqError, ProjectError

if TYPE_CHECKING:
    from marq_assets.audit.diff import Diff
    from marq_assets.warehouse.base import Warehouse

commands = typer.Typer()


@commands.command(
    epilog=examples(
        "marq diff --env dev",
        "marq diff census_dm.fact_payroll dm.fact_payroll",
        "marq diff legacy.job ps.ps_job --key emplid,empl_rcd,effdt,effseq --ignore lastupddttm",
    )
)
def diff(
    first: Annotated[str | None, typer.Argument(metavar="TABLE_A", help="Any table or view of the warehouse.")] = None,
    second: Annotated[str | None, typer.Argument(metavar="TABLE_B")] = None,
    env: Annotated[str | None, typer.Option(metavar="NAME", help="Compare its tables with production's.")] = None,
    key: Annotated[list[str] | None, typer.Option(metavar="COLS", help="Default: the key of either table.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLS", help="Columns to leave out.")] = None,
    limit: LimitOption = 10,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show the rows and columns in which two tables differ.

    Load times, hashes and rows flagged deleted are left out. Exits 1 if anything else differs.
    """
    from marq_assets.audit import diff as comparing

    if (first or key) if env else not second:
        raise ProjectError("Give either two tables, or --env NAME with no table and no --key.")
    with reading_warehouse(project) as warehouse:
        if env:
            raise typer.Exit(
                0 if _diff_environment(warehouse, env.lower(), listed_names(ignore), limit, as_json) else 1
            )
        assert first and second
        result = comparing.diff(warehouse, first, second, listed_names(key), listed_names(ignore), limit)
    if as_json:
        print_json({"same": result.is_same, **vars(result)})
    else:
        _print_diff(result, first, second)
    raise typer.Exit(0 if result.is_same else 1)


def _diff_environment(warehouse: "Warehouse", name: str, ignore: list[str], limit: int, as_json: bool) -> bool:
    from marq_assets.audit.diff import diff_of_copy
    from marq_assets.lifecycle.environments import environment_tables
    from marq_assets.project.placement import prefixed

    tables = {
        table: state for table, state in sorted(environment_tables(warehouse, name).items()) if state.kind.is_marqs
    }
    if unbuilt := [str(table) for table, state in tables.items() if not state.version]:
        raise MarqError(f"{name} has not built {', '.join(unbuilt)}. Mend that, and run `marq run --env {name}` again.")
    results = {t: diff_of_copy(warehouse, t, prefixed(name, t), state, ignore, limit) for t, state in tables.items()}
    same = [table for table, result in results.items() if result and result.is_same]
    if as_json:
        print_json(
            [{"table": t, "same": t in same, "new": not r, **(vars(r) if r else {})} for t, r in results.items()]
        )
        return len(same) == len(results)
    for table, result in results.items():
        say(str(table), bold=True)
        if result:
            _print_diff(result, str(table), str(prefixed(name, table)))
        else:
            say("It is new: production has no such table.", "yellow")
        say()
    say(f"{counted(len(results), 'table')} in {name}, of which {len(results) - len(same):,} differ from production.")
    return len(same) == len(results)


def _print_diff(result: "Diff", first: str, second: str) -> None:
    found = result.comparison
    say(f"Compared by {', '.join(result.key)}." if result.key else "No key is known, so whole rows were compared.")
    for table, names in ((first, result.columns_only_in_first), (second, result.columns_only_in_second)):
        if names:
            say(f"Columns only in {table}: {', '.join(names)}. --ignore leaves them out.", "yellow")
    if not found.differences:
        say(f"No differences in {counted(found.rows, 'row')}.", "green")
        return
    sides = {"missing": f"only in {first}", "extra": f"only in {second}"}
    counts = [("same", found.rows - found.missing - found.changed), ("changed", found.changed)]
    say()
    print_table(["rows", "count"], [*counts, (sides["missing"], found.missing), (sides["extra"], found.extra)])
    if found.columns:
        say()
        print_table(["column", "rows changed"], found.columns.items())
    say()
    print_differences(found, sides, "{expected} -> {found}")
