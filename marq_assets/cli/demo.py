"""`marq demo`: a project over the simulated university, loaded and played for some nights."""

from datetime import date, datetime, time, timedelta
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import examples, for_a_shell, open_project
from marq_assets.cli.output import counted, print_table, say
from marq_assets.project.errors import ProjectError

if TYPE_CHECKING:
    from marq_assets.demo.folder import DemoFolder
    from marq_assets.demo.university import Night
    from marq_assets.engine import TableResult
    from marq_assets.project.project import Project

commands = typer.Typer()
_EVENING = time(21)
_MOST_NIGHTS = 366
_MOST_HAPPENINGS = 12
_BAR_WIDTH = 40


@commands.command(
    epilog=examples(
        "marq demo",
        "marq demo big --employees 100000 --nights 1",
        "marq demo --advance 3 && marq run --project demo",
    )
)
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="New, empty, or an earlier demo.")] = Path("demo"),
    employees: Annotated[int, typer.Option(metavar="N", help="People ever employed, leavers included.")] = 1500,
    nights: Annotated[int, typer.Option(metavar="N", min=0, max=_MOST_NIGHTS, help="Nights after the first load.")] = 2,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed and day give the same university.")] = 1,
    warehouse: Annotated[
        str | None, typer.Option(metavar="URL", help="A database that marq has not loaded. Default: a DuckDB file.")
    ] = None,
    advance: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=_MOST_NIGHTS, help="Play more days in a demo's sources. Load nothing."),
    ] = None,
) -> None:
    """See marq work on a simulated university.

    Makes a project, loads it, and plays some nights up to today. An earlier demo in DIR starts afresh.
    """
    from marq_assets.demo import university
    from marq_assets.demo.folder import DemoFolder
    from marq_assets.project.project import utc_now

    place = DemoFolder(folder)
    if advance:
        for _ in range(advance):
            night = university.play_night(place.sources)
            say(f"{night.day}: {counted(sum(h.rows for h in night.happenings), 'row')} changed in the sources.")
        return say(f"Load them with: marq run --project {for_a_shell(folder)}")
    today = utc_now().date()
    founded = today - timedelta(days=nights)
    university.refuse_size(employees)
    project = _new_project(place, founded, warehouse)
    say(f"Simulating a university of {employees:,} employees: PeopleSoft HCM, Campus and Financials, and IFS.")
    university.found(place.sources, employees=employees, seed=seed, day=founded)
    results, last_night = _load(project, "First load", founded, today), None
    for _ in range(nights):
        last_night = university.play_night(place.sources)
        results = _load(project, "Night", last_night.day, today)
    return _tell_story(project, place, last_night, results)


def _new_project(place: "DemoFolder", founded: date, warehouse: str | None) -> "Project":
    from marq_assets.engine import refuse_unportable
    from marq_assets.lifecycle.upgrade import Upgrade
    from marq_assets.onboarding.new_project import write_project_files

    place.start_afresh(founded, warehouse)
    upgrade = Upgrade(place.root)  # an earlier demo's table files stay, and may be an earlier release's
    upgrade.apply()
    if conflicts := [step.file for step in upgrade.steps if step.action == "conflict"]:
        raise ProjectError(
            f"Your edits to {', '.join(conflicts)} conflict with this release's. Settle the marked lines, "
            "or give the demo a new folder."
        )
    write_project_files(place.root, empty=False)
    return refuse_unportable(open_project(place.root))


def _load(project: "Project", title: str, day: date, today: date) -> "list[TableResult]":
    from marq_assets.cli.results import print_results
    from marq_assets.cli.running import run_tables
    from marq_assets.engine import RunOptions

    started = perf_counter()
    results = run_tables(project, RunOptions(now=datetime.combine(day, _EVENING) if day < today else None))
    if not all(result.ok for result in results):
        print_results(results, changed_only=True)
        raise typer.Exit(1)
    staged = [load for result in results for load in result.loads if load.source]
    read, changed = sum(load.rows_read for load in staged), sum(load.changes for load in staged)
    say(
        f"{title}, {day}: {counted(len(results), 'table')} in {perf_counter() - started:.0f} s. "
        f"Read {counted(read, 'source row')}, and staged {counted(changed, 'change')}."
    )
    return results


def _tell_story(project: "Project", place: "DemoFolder", night: "Night | None", results: "list[TableResult]") -> None:
    from marq_assets.audit.report import write_report
    from marq_assets.cli.results import Count
    from marq_assets.demo import story
    from marq_assets.engine import Engine

    with Engine.open(project, read_only=True) as engine:
        deletes, years = story.deletes_caught(engine.warehouse), story.headcount_by_year(engine.warehouse)
        write_report(engine, place.report)
    if night:
        say("\nWhat changed in the sources last night", bold=True)
        happened = story.happened(night.happenings)[:_MOST_HAPPENINGS]
        print_table(("rows", "what"), ((Count(rows), what) for rows, what in happened))
        say("\nHard deletes that marq caught, with no trigger and no log", bold=True)
        print_table(("table", "rows", "one of the keys"), deletes)
        staged = [result for result in results if project.tables[result.table].kind.keeps_history]
        read = sum(load.rows_read for result in staged for load in result.loads)
        held = sum(sum(result.rows_by_year.values()) for result in staged)
        say(f"\nTo find all that, it read {read:,} of the sources' {held:,} rows ({read / held:.1%}).")
    say("\nHeadcount by year", bold=True)
    most = max([1, *(headcount for _, headcount, *_ in years)])
    print_table(
        ("year", "hires", "terminations", "headcount", ""),
        ((year, *map(Count, (hires, left, n)), "█" * round(_BAR_WIDTH * n / most)) for year, n, hires, left in years),
    )
    say(f"\nCharts: {place.report.resolve()}\n\nNext:\n\n  cd {for_a_shell(place.root)}")
    say("  marq ui                               the asset graph, in a browser")
    say("  marq demo . --advance 1 && marq run   one more night")
    say("  marq verify                           prove that the warehouse equals the sources")
