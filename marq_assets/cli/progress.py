"""A run's progress, drawn only where a person is watching."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from marq_assets.cli.output import is_terminal, printable, tell_of_waiting
from marq_assets.engine import TableResult
from marq_assets.engine.running import Watcher
from marq_assets.project.names import TableName
from marq_assets.project.secrets import scrub


class _Lines(Watcher):
    def waiting(self, message: str) -> None:
        tell_of_waiting(message)


class _Bar(Watcher):
    def __init__(self, tables: int | None) -> None:
        from rich import progress
        from rich.console import Console

        self.display = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        self._task = self.display.add_task("starting", total=tables)
        self._loading: dict[TableName, None] = {}

    def waiting(self, message: str) -> None:
        self.display.console.out(printable(scrub(message)), highlight=False)

    def started(self, table: TableName) -> None:
        self._loading[table] = None
        self._show(0)

    def finished(self, result: TableResult) -> None:
        self._loading.pop(result.table, None)
        self._show(1)

    def _show(self, done: int) -> None:
        doing = ", ".join(map(str, list(self._loading))) or "recording the run"
        self.display.update(self._task, advance=done, description=doing)


@contextmanager
def progress(tables: int | None) -> Iterator[Watcher]:
    if not (is_terminal() and sys.stderr.isatty()):
        yield _Lines()
        return
    bar = _Bar(tables)
    with bar.display:
        yield bar
