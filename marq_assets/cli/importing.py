"""The commands import-ssis."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples
from marq_assets.cli.onboarding import settings_alone, show_outcome, sum_up
from marq_assets.cli.output import counted, print_json, say, warn

if TYPE_CHECKING:
    from marq_assets.onboarding.ssis.importer import PackageReport


commands = typer.Typer()


@commands.command(
    "import-ssis",
    epilog=examples(
        "marq import-ssis DS-PeopleSoft.ispac --source hcm",
        "marq import-ssis packages/ merge_procedures.sql --source hcm",
    ),
)
def import_ssis(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help=".dtsx files, .ispac archives, folders, and merge procedures' .sql."),
    ],
    source: Annotated[str, typer.Option(metavar="SYSTEM", help="The system that the packages read, such as hcm.")],
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Write staged tables' files from SSIS packages.

    Lists for each package what is not carried over. No file is overwritten, and no password is copied.
    A package may have 32 MB, and an archive 1,024 MB unpacked. Exits 1 if a package cannot be read at all.
    """
    from marq_assets.onboarding.ssis.importer import Importer

    importer = Importer(settings_alone(project), source)
    reports = []
    for report in importer.run(paths):
        reports.append(report)
        if not as_json:
            _show_package(report)
    if importer.origin.warning:
        warn(importer.origin.warning)
    unread = sum(bool(report.error) for report in reports)
    if as_json:
        print_json(reports)
    else:
        partly = sum(bool(report.not_carried_over) for report in reports)
        say(f"\n{counted(len(reports), 'package')}: {partly} with parts not carried over, {unread} not read.")
        sum_up([outcome for report in reports for outcome in report.tables])
    raise typer.Exit(1 if unread else 0)


def _show_package(report: "PackageReport") -> None:
    say(report.package, bold=True)
    for outcome in report.tables:
        show_outcome(outcome, "  ")
    if report.replaced:
        say(f"  Done by marq's own load: {'; '.join(report.replaced)}")
    for part in report.not_carried_over:
        say(f"  Not carried over: {part}", "yellow")
    if report.error:
        say(f"  Not read: {report.error}", "red")
    elif not report.tables:
        say("  No table was imported from it.", "yellow")
