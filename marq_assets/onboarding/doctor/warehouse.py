"""Whether the warehouse can be reached and written, and can take the project's tables."""

from collections.abc import Callable, Iterator, Sequence

from marq_assets.engine import Engine
from marq_assets.lifecycle.compile_step import compile_tables
from marq_assets.onboarding.doctor.diagnosis import Diagnosis, ok, problem, warning
from marq_assets.project.errors import MarqError
from marq_assets.project.names import ETL_SCHEMA, TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable, Table
from marq_assets.sources.base import Source
from marq_assets.state.tables import TableState
from marq_assets.warehouse.errors import WarehouseBusyError

_SUBJECT = "warehouse"


class WarehouseExamination:
    """The doctor's look at the warehouse."""

    def __init__(self, project: Project, sources: Callable[[str], Source] | None = None) -> None:
        self._project, self._sources = project, sources
        self.states: dict[TableName, TableState] = {}

    def findings(self, tables: Sequence[Table]) -> Iterator[Diagnosis]:
        stored = [table for table in tables if table.kind.has_rows and table.kind.is_marqs]
        try:
            with Engine.open(self._project, read_only=True, on_wait=None, sources=self._sources) as engine:
                cures = engine.warehouse.access.lacking(_schemas(stored))
                if cures:
                    yield problem(_SUBJECT, f"marq may not write its tables there. The cure: {' '.join(cures)}")
                if cure := engine.warehouse.access.readers_wait():
                    yield warning(_SUBJECT, f"Reports and loads will wait for each other. The cure: {cure}")
                self.states = engine.states()
                foreign = [
                    t for t in stored if t.name not in self.states and engine.warehouse.catalogue.kind_of(t.name)
                ]
                compiled = compile_tables(engine, [table.name for table in tables])
        except WarehouseBusyError as error:
            yield warning(_SUBJECT, f"It was not examined. {error}")
        except MarqError as error:
            yield problem(_SUBJECT, f"{str(error).rstrip('.')}. Check [warehouse] in marq.toml.")
        else:
            if not cures:
                yield ok(_SUBJECT, "Reached, and marq may write its tables there.")
            yield from map(_not_ours, foreign)
            for table in tables:
                own = () if isinstance(table, StagedTable) else compiled.input_faults.get(table.name, ())
                yield from (problem(str(table.name), fault) for fault in (*own, *compiled.faults.get(table.name, ())))


def _schemas(tables: Sequence[Table]) -> list[str]:
    staged = [table.name for table in tables if isinstance(table, StagedTable)]
    names = [*(table.name for table in tables), *(x for name in staged for x in (name.landing, name.history))]
    return sorted({ETL_SCHEMA, *(name.schema for name in names)})


def _not_ours(table: Table) -> Diagnosis:
    staged = isinstance(table, StagedTable)
    cure = f"Take it over with `marq adopt {table.name}`" if staged else "Rename it in the warehouse"
    cause = "The warehouse has a table of this name that marq did not create."
    return problem(str(table.name), f"{cause} {cure}, or rename {table.file}.")
