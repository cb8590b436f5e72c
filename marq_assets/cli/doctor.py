"""The command that examines a project and its databases."""

from typing import Annotated

import typer

from marq_assets.cli.common import JsonOption, ProjectOption, examples
from marq_assets.cli.output import counted, print_json, say

commands = typer.Typer()
_COLORS = {"ok": None, "warning": "yellow", "problem": "red"}


@commands.command(epilog=examples("marq doctor", "marq doctor ps.ps_job ps.ps_names", "marq doctor --selftest"))
def doctor(
    tables: Annotated[list[str] | None, typer.Argument(metavar="TABLE...", help="Only these. Default: all.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Do not test keys, which scans each table.")] = False,
    selftest: Annotated[
        bool,
        typer.Option(
            "--selftest",
            help="Instead, try marq's assumptions on your servers with made-up values, in scratch schemas.",
        ),
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Test connections, privileges, columns, models, keys and drift.

    Says how to mend each finding, and changes nothing. Exits 1 if a run would fail; warnings leave it at 0.
    """
    from marq_assets.onboarding.doctor import examine
    from marq_assets.onboarding.doctor.selftest import selftest as try_servers
    from marq_assets.project.loader import project_root

    if selftest and (tables or quick):
        raise typer.BadParameter("--selftest reads none of your tables, so it takes neither TABLE nor --quick.")
    root, findings = project_root(project), []
    for finding in try_servers(root) if selftest else examine(root, tables or (), count_keys=not quick):
        findings.append(finding)
        if not as_json:
            say(f"{finding.level:<8} {finding.subject}: {finding.message}", _COLORS[finding.level])
    levels = [finding.level for finding in findings]
    if as_json:
        print_json(findings)
    else:
        say(f"\n{counted(levels.count('problem'), 'problem')}, {counted(levels.count('warning'), 'warning')}.")
    raise typer.Exit(1 if "problem" in levels else 0)
