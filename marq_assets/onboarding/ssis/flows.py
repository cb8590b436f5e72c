"""A data flow as a graph of components.

Class ids change with every release of SSIS, and some releases give only a GUID. A component is known by its class
where that can be read, and otherwise by its properties.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.connections import Connection, Place
from marq_assets.onboarding.ssis.elements import in_words, is_true
from marq_assets.onboarding.ssis.expressions import Evaluation
from marq_assets.onboarding.ssis.package import Task

# OLE DB; ODBC and Oracle; ADO.NET; the SQL Server destination.
_TABLE_PROPERTIES = ("OpenRowset", "TableName", "TableOrViewName", "BulkInsertTableName")
_QUERY_PROPERTIES = ("SqlCommand", "SqlCommandVariable")
_TABLE_IN_VARIABLE, _QUERY_IN_VARIABLE = ("1", "4"), "3"  # OLE DB's AccessMode; 4 is a destination's fast load
_EXCEL_SOURCE_2008 = "{A4B1E1C8-17F3-46C8-AAD0-34F0C6FE42DE}"


class Purpose(Enum):
    """What a component does."""

    DATABASE_SOURCE = auto()
    FILE_SOURCE = auto()
    EXCEL_SOURCE = auto()
    TABLE_DESTINATION = auto()
    FILE_DESTINATION = auto()
    DERIVED_COLUMN = auto()
    DATA_CONVERT = auto()
    COPY_MAP = auto()
    CHARACTER_MAP = auto()
    LINEAGE = auto()  # the Audit transformation
    LOOKUP = auto()
    CONDITIONAL_SPLIT = auto()
    UNION_ALL = auto()
    MERGE = auto()
    MERGE_JOIN = auto()
    SORT = auto()
    AGGREGATE = auto()
    MULTICAST = auto()
    ROW_COUNT = auto()
    SCD = auto()
    OLEDB_COMMAND = auto()
    OTHER = auto()


# A property, of the component or of a part of it, that only this role has.
_TELLING_PROPERTIES = {
    "CurrentRowWhere": Purpose.SCD,
    "NoMatchBehavior": Purpose.LOOKUP,
    "NumKeyColumns": Purpose.MERGE_JOIN,
    "EliminateDuplicates": Purpose.SORT,
    "AggregationType": Purpose.AGGREGATE,
    "EvaluationOrder": Purpose.CONDITIONAL_SPLIT,
    "FriendlyExpression": Purpose.DERIVED_COLUMN,
    "MapFlags": Purpose.CHARACTER_MAP,
    "SourceInputColumnLineageID": Purpose.DATA_CONVERT,
    "copyColumnId": Purpose.COPY_MAP,
    "OutputColumnLineageID": Purpose.UNION_ALL,
    "LineageItemSelected": Purpose.LINEAGE,
}


def properties(element: Element) -> dict[str, str]:
    return {found.get("name", ""): found.text or "" for found in element.findall("properties/property")}


def id_of(element: Element) -> str:
    return element.get("refId") or element.get("id", "")


def lineage(column: Element) -> str:
    return column.get("lineageId") or id_of(column) or column.get("name", "")


def label(element: Element) -> str:
    return element.get("name") or element.get("cachedName", "")


def columns(port: Element) -> list[Element]:
    return [*port.iter("inputColumn"), *port.iter("outputColumn")]


def external(column: Element, port: Element) -> Element:
    """The column as the database or file has it. An input or output may have another name and type."""
    wanted = column.get("externalMetadataColumnId")
    return next((found for found in port.iter("externalMetadataColumn") if id_of(found) == wanted), column)


def is_error(port: Element) -> bool:
    return is_true(port.get("isErrorOut"))


class Component:
    """A source, a transformation or a destination."""

    def __init__(self, element: Element, flow: "Flow") -> None:
        self.element, self.flow, self.task = element, flow, flow.task
        self.name = element.get("name", "unnamed")
        self.properties = properties(element)
        self.class_name = self.properties.get("UserComponentTypeName") or element.get("componentClassID", "")
        self.inputs = element.findall("inputs/input")
        self.ports = element.findall("outputs/output")
        self.outputs = [port for port in self.ports if not is_error(port)]

    @cached_property
    def connection(self) -> Connection:
        found = self.element.findall("connections/connection")[:1]
        names = ("connectionManagerID", "connectionManagerRefId")
        return self.task.package.connection(*(element.get(name, "") for element in found for name in names))

    @cached_property
    def role(self) -> Purpose:
        spelled = f"{self.class_name} {self.connection.kind}".lower().replace(" ", "")
        is_excel = "excel" in spelled or self.class_name == _EXCEL_SOURCE_2008  # it has OLE DB's settings
        is_excel |= "excel" in self.connection.part("extended properties").lower()
        names_table = any(name in self.properties for name in (*_TABLE_PROPERTIES, "OpenRowsetVariable"))
        if self.is_destination:
            if "flatfile" in spelled or is_excel:
                return Purpose.FILE_DESTINATION
            return Purpose.TABLE_DESTINATION if names_table else Purpose.OTHER
        if self.inputs:
            return self._transformation()
        if is_excel or "flatfile" in spelled:
            return Purpose.EXCEL_SOURCE if is_excel else Purpose.FILE_SOURCE
        has_query = any(name in self.properties for name in _QUERY_PROPERTIES)
        return Purpose.DATABASE_SOURCE if names_table or has_query else Purpose.OTHER

    @property
    def is_destination(self) -> bool:
        return not self.outputs and (bool(self.inputs) or "dest" in self.class_name.lower())

    @cached_property
    def place(self) -> Place:
        """A destination's table. Raises UnreadableError."""
        return self.connection.place_named(self.table(Evaluation(self.task.variables)))

    @cached_property
    def above(self) -> list["Component"]:
        found, seen = [self], {self}
        for reached in found:
            found += dict.fromkeys(part for part, _ in self.flow.feeding(reached) if part not in seen)
            seen.update(part for part, _ in self.flow.feeding(reached))
        return found[1:]

    @cached_property
    def below(self) -> list["Component"]:
        return [part for part in self.flow.components if self in part.above]

    def described(self) -> str:
        # Without a readable class, contactInfo starts with the kind of component.
        kind = in_words(self.class_name) or self.element.get("contactInfo", "").partition(";")[0].lower()
        return f'{kind or "component"} "{self.name}"'

    def table(self, evaluation: Evaluation) -> str:
        if self.properties.get("AccessMode") in _TABLE_IN_VARIABLE and "OpenRowsetVariable" in self.properties:
            return evaluation.variable(self.properties["OpenRowsetVariable"])
        return next(filter(None, (self.value(name, evaluation) for name in _TABLE_PROPERTIES)), "")

    def query(self, evaluation: Evaluation) -> str:
        """A source's SELECT. Properties that its access mode does not use keep stale values, so the mode decides."""
        mode = self.properties.get("AccessMode")
        if variable := self.properties.get("SqlCommandVariable") if mode in (_QUERY_IN_VARIABLE, None) else None:
            return evaluation.variable(variable)
        is_ole_db = not self.properties.keys().isdisjoint(("OpenRowset", "OpenRowsetVariable"))
        by_table = mode == "0" or (mode in _TABLE_IN_VARIABLE and is_ole_db)
        written = "" if by_table else self.value("SqlCommand", evaluation)
        return written if written or not (by_table or mode is None) else f"select * from {self.table(evaluation)}"

    def value(self, name: str, evaluation: Evaluation) -> str:
        """A property, or what an expression puts in its place."""
        place = f"[{self.name}].[{name}]"
        expression = self.task.expressions.get(place)
        return evaluation.expression(expression, place) if expression else self.properties.get(name, "")

    def _transformation(self) -> Purpose:
        if words := in_words(self.class_name):
            return Purpose.__members__.get(words.upper().replace(" ", "_"), Purpose.OTHER)
        held = {found.get("name") for found in self.element.iter("property")}
        if role := next((role for name, role in _TELLING_PROPERTIES.items() if name in held), None):
            return role
        if "SqlCommand" in held:
            return Purpose.OLEDB_COMMAND
        if held == {"VariableName"}:
            return Purpose.ROW_COUNT
        only_passes_on = not held and all(port.get("synchronousInputId", "0") != "0" for port in self.ports)
        return Purpose.MULTICAST if only_passes_on and not columns(self.element) else Purpose.OTHER


class Flow:
    """A Data Flow task's components, and the paths between them."""

    def __init__(self, task: Task, pipeline: Element) -> None:
        self.task = task
        self.components = [Component(element, self) for element in pipeline.iter("component")]
        starts = {id_of(port): (part, port) for part in self.components for port in part.ports}
        paths = [(path.get("startId", ""), path.get("endId", "")) for path in pipeline.iter("path")]
        self._feeds = {end: starts[start] for start, end in paths if start in starts}
        sources = [part for part in self.components if not part.inputs and part.outputs]
        if not paths and len(sources) == 1 and len(self.components) == 2:
            self._feeds = {id_of(port): (sources[0], sources[0].outputs[0]) for port in pipeline.iter("input")}

    def feed(self, port: Element) -> tuple[Component, Element] | None:
        """The output that is attached to an input."""
        return self._feeds.get(id_of(port))

    def feeding(self, component: Component) -> Iterator[tuple[Component, Element]]:
        return filter(None, map(self.feed, component.inputs))

    def is_attached(self, output: Element) -> bool:
        return any(port is output for _, port in self._feeds.values())
