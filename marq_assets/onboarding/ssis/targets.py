"""The tables and files that the packages fill, and the flows that fill each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from marq_assets.onboarding.draft import table_name
from marq_assets.onboarding.ssis.connections import DEFAULT_SCHEMA, Place
from marq_assets.onboarding.ssis.expressions import Evaluation
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flat_files import layout_of
from marq_assets.onboarding.ssis.flows import Component, Purpose, columns, is_error, label, properties
from marq_assets.onboarding.ssis.translation import SOURCES
from marq_assets.onboarding.ssis.upkeep import mapping
from marq_assets.project.names import ETL_SCHEMA, HISTORY_SUFFIX, WORK_SCHEMA, TableName

EXPORTS = "exports"  # the schema of the models that are written to files, and their folder


@dataclass(eq=False)
class FlowTarget:
    """One table of the project, and every destination that stands for it."""

    name: TableName
    place: Place | None  # a file has none
    destinations: list[Component] = field(default_factory=list)

    @property
    def distinct(self) -> list[Component]:
        """Without those that only repeat another, as a copy of a package does."""
        return list({_signature(own): own for own in reversed(self.destinations)}.values())[::-1]


def takes_only_bad_rows(component: Component) -> bool:
    """Those that a source cannot read, or a destination cannot write."""
    feeds = [feed for part in (component, *component.above) for feed in component.flow.feeding(part)]
    good = [component]
    for reached in good:
        for part, port in component.flow.feeding(reached):
            if part not in good and not (is_error(port) and (part.role in SOURCES or part.is_destination)):
                good.append(part)
    return bool(feeds) and all(part.inputs for part in good) and any(is_error(port) for _, port in feeds)


def targets_of(destinations: Sequence[Component]) -> list[FlowTarget]:
    targets: list[FlowTarget] = []
    for destination in destinations:
        with suppress(UnreadableError):
            own = _target(destination)
            same = next((target for target in targets if _is_same(target, own)), None)
            targets += [] if same else [own]
            (same or own).destinations.append(destination)
    namesakes = Counter(target.name for target in targets)
    for target in targets:
        schema, table = target.name.schema, target.name.table
        if target.place and namesakes[target.name] > 1:  # in several databases
            schema = target.place.database + f"_{schema}" * (schema != DEFAULT_SCHEMA)
        if schema in (ETL_SCHEMA, WORK_SCHEMA) or schema.endswith(HISTORY_SUFFIX):
            schema += "_ssis"
        target.name = table_name(schema, table)
    return targets


def _target(destination: Component) -> FlowTarget:
    if destination.role is Purpose.FILE_DESTINATION:
        sheet = destination.table(Evaluation(destination.task.variables)).strip("$`[]'")
        return FlowTarget(table_name(EXPORTS, "_".join(filter(None, (layout_of(destination).stem, sheet)))), None)
    return FlowTarget(destination.place.name, destination.place)


def _is_same(first: FlowTarget, second: FlowTarget) -> bool:
    databases = {target.place.database for target in (first, second) if target.place} - {""}
    return first.name == second.name and len(databases) < 2


def _signature(destination: Component) -> str:
    """Equal for flows that do the same, whatever their tasks are called."""

    def said(part: Component) -> Iterator[object]:
        evaluation = Evaluation(part.task.variables)
        yield part.role, [label(port) for _, port in part.flow.feeding(part)]
        if part.role in (Purpose.DATABASE_SOURCE, Purpose.LOOKUP):
            with suppress(UnreadableError):
                yield part.query(evaluation), part.connection.database
        elif part.role in SOURCES:
            yield part.connection.value("ConnectionString", evaluation), layout_of(part).name, layout_of(part).settings
        for element in (part.element, *part.ports, *columns(part.element)):
            yield label(element) * (element is not part.element), element.get("dataType"), properties(element)
            yield [evaluation.variable(name) for name in re.findall(r"@\[([^]]*)\]", str(properties(element)))]

    text = repr([mapping(destination), *(list(said(part)) for part in destination.above)])
    return text.replace(repr(destination.task.element.get("refId", "\0"))[1:-1], "")
