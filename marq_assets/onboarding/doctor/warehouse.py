"""Whether the warehouse can be reached and written, and can take the project's tables."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from sqlalchemy import make_url

from marq_assets.ledger.schema import has_ledger
from marq_assets.ledger.state import TableState, read_states
from marq_assets.onboarding.doctor.findings import Finding, ok, problem, warning
from marq_assets.project.errors import MarqError
from marq_assets.project.names import LEDGER_SCHEMA, TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB
from marq_assets.project.tables import Procedure, StagedTable, Table
from marq_assets.project.types import INTEGER, Column
from marq_assets.warehouses import open_warehouse, warehouse_dialect
from marq_assets.warehouses.base import Warehouse, WarehouseBusyError, WarehouseError

_SUBJECT = "warehouse"


class _UndoError(Exception):
    """Ends a trial's transaction."""


class WarehouseExamination:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.states: dict[TableName, TableState] = {}

    def findings(self, tables: Sequence[Table]) -> Iterator[Finding]:
        dialect = warehouse_dialect(self._project)
        stored = [table for table in tables if not isinstance(table, Procedure)]
        try:
            with closing(open_warehouse(self._project, read_only=True, on_wait=None)) as warehouse:
                self.states = read_states(warehouse) if has_ledger(warehouse) else {}
                foreign = [t for t in stored if t.name not in self.states and warehouse.kind_of(t.name)]
            refusals = list(self._unwritable_file() if dialect == DUCKDB else self._lacking_privileges(stored))
        except WarehouseBusyError as error:
            yield warning(_SUBJECT, f"It was not examined. {error}")
        except MarqError as error:
            yield problem(_SUBJECT, f"{error} Check [warehouse] in marq.toml.")
        else:
            yield from refusals or [ok(_SUBJECT, "Reached, and marq may create its tables there.")]
            yield from map(_not_ours, foreign)

    def _unwritable_file(self) -> Iterator[Finding]:
        """Opening the file to write would create it, and lock out its readers."""
        url = make_url(self._project.environment.expand_url(self._project.settings.warehouse.url))
        path = self._project.root / str(url.database)
        folder = next(parent for parent in path.parents if parent.exists())
        if not folder.is_dir() or not all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
            yield problem(_SUBJECT, f"{path} cannot be written. Give this user that right, or change its `url`.")

    def _lacking_privileges(self, tables: Sequence[Table]) -> Iterator[Finding]:
        schemas = {LEDGER_SCHEMA, *(table.name.schema for table in tables)}
        staged = [table.name for table in tables if isinstance(table, StagedTable)]
        schemas |= {beside.schema for name in staged for beside in (name.landing, name.history)}
        with closing(open_warehouse(self._project, read_only=False, on_wait=None)) as warehouse:
            if refused := {schema: cause for schema in sorted(schemas) if (cause := _refusal(warehouse, schema))}:
                yield problem(
                    _SUBJECT,
                    f"{warehouse.user} cannot create tables in {', '.join(refused)}. {next(iter(refused.values()))} "
                    "Grant it the right to create schemas, tables and temporary tables in this database.",
                )


def _refusal(warehouse: Warehouse, schema: str) -> str | None:
    """Try what a load does, and roll it back."""
    try:
        with suppress(_UndoError), warehouse.workspace(), warehouse.transaction():
            warehouse.create_table(TableName(schema, "marq_doctor_trial"), [Column("id", INTEGER)])
            warehouse.scratch("select 1 as id")
            raise _UndoError
    except WarehouseError as error:
        return str(error).rstrip(".") + "."
    return None


def _not_ours(table: Table) -> Finding:
    staged = isinstance(table, StagedTable)
    cure = f"Take it over with `marq adopt {table.name}`" if staged else "Rename it in the warehouse"
    cause = "The warehouse has a table of this name that marq did not create."
    return problem(str(table.name), f"{cause} {cure}, or rename {table.file}.")
