"""The command import-ssis."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples
from marq_assets.cli.onboarding import settings_alone
from marq_assets.cli.output import counted, print_json, say, warn

if TYPE_CHECKING:
    from marq_assets.onboarding.ssis.importer import PackageReport
    from marq_assets.onboarding.ssis.table_text import ImportedFile


commands = typer.Typer()


@commands.command(
    "import-ssis",
    epilog=examples(
        "marq import-ssis DS-PeopleSoft.ispac --source hcm",
        "marq import-ssis packages/ procedures.sql --source hcm --files extracts",
    ),
)
def import_ssis(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help=".dtsx files, .ispac archives, folders, and .sql scripts."),
    ],
    source: Annotated[str, typer.Option(metavar="SYSTEM", help="The system that the packages read, such as hcm.")],
    files: Annotated[
        str | None,
        typer.Option(metavar="SYSTEM", help="The system that has their files. Default: the only source with a path."),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Write table files from SSIS packages: staged tables, models and procedures.

    Lists for each package what was carried over, what marq makes needless, and what is left to do.
    No file is overwritten, and no password is copied.
    A package may have 32 MB, and an archive 1,024 MB unpacked. Exits 1 if a package cannot be read at all.
    """
    from marq_assets.onboarding.ssis.importer import Importer

    importer = Importer(settings_alone(project), source, files)
    reports = importer.run(paths)
    for warning in importer.warnings:
        warn(warning)
    if as_json:
        print_json(reports)
    else:
        for report in reports:
            _show_package(report)
        _sum_up(reports)
    raise typer.Exit(1 if any(report.error for report in reports) else 0)


def _show_package(report: "PackageReport") -> None:
    say(report.package, bold=True)
    for file in report.tables:
        _show_file(file)
    for part in report.replaced:
        say(f"  Done by marq's own load: {part}")
    for part in report.not_carried_over:
        say(f"  Not carried over: {part}", "yellow")
    if report.error:
        say(f"  Not read: {report.error}", "red")
    elif not report.tables:
        say("  No table was imported from it.", "yellow")


def _show_file(file: "ImportedFile") -> None:
    if not file.written:
        say(f"  Kept {file.file}, which exists already.")
    elif file.draft:
        say(f"  Wrote {file.file}, a draft that marq does not load.", "yellow")
    else:
        key = f", with the key ({', '.join(file.key)}) from {file.key_from}" if file.key else ""
        say(f"  Wrote {file.file} ({file.kind}){key}{', keyless since no key was found' * file.keyless}.", "green")
    for note in file.notes:
        say(f"    {note}")


def _sum_up(reports: "list[PackageReport]") -> None:
    partly, unread = sum(bool(r.not_carried_over) for r in reports), sum(bool(r.error) for r in reports)
    written = [file for report in reports for file in report.tables if file.written]
    say(f"\n{counted(len(reports), 'package')}: {partly} with parts not carried over, {unread} not read.")
    say(f"{sum(r.whole_loads for r in reports):,} of {counted(sum(r.loads for r in reports), 'load')} came over whole.")
    say(f"{counted(len(written), 'file')} written. `marq plan` compiles the project.")
    if drafts := [file.file for file in written if file.draft]:
        say("Finish these drafts, whose comments say how:", "yellow")
        say("\n".join(f"  {file}" for file in drafts))
