"""A data flow: which source fills which table, and with which columns.

Class ids change with every release of SSIS, and names with its language, so a component is known by its properties.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.expressions import Evaluation
from marq_assets.onboarding.ssis.package import Task, in_words

# OLE DB; ODBC and Oracle; ADO.NET; the SQL Server destination.
_TABLE_PROPERTIES = ("OpenRowset", "TableName", "TableOrViewName", "BulkInsertTableName")
_QUERY_PROPERTIES = ("SqlCommand", "SqlCommandVariable")
_TABLE_IN_VARIABLE, _QUERY_IN_VARIABLE = ("1", "4"), "3"  # OLE DB's AccessMode; 4 is a destination's fast load
_EXCEL_SOURCE_2008 = "{A4B1E1C8-17F3-46C8-AAD0-34F0C6FE42DE}"


def _properties(element: Element) -> dict[str, str]:
    return {found.get("name", ""): found.text or "" for found in element.findall("properties/property")}


def _id(element: Element) -> str:
    return element.get("refId") or element.get("id", "")


def _external_name(column: Element, port: Element) -> str:
    """The column's name in the database, which an input or output may have changed."""
    wanted = column.get("externalMetadataColumnId")
    external = next((found for found in port.iter("externalMetadataColumn") if _id(found) == wanted), column)
    return external.get("name") or external.get("cachedName", "")


class Component:
    def __init__(self, element: Element, task: Task) -> None:
        self.element = element
        self.task = task
        self.name = element.get("name", "unnamed")
        self.properties = _properties(element)
        self.class_name = self.properties.get("UserComponentTypeName") or element.get("componentClassID", "")
        self.inputs = element.findall("inputs/input")
        self.outputs = [port for port in element.findall("outputs/output") if port.get("isErrorOut") != "true"]

    @property
    def is_table_destination(self) -> bool:
        takes_rows = bool(self.inputs) or "dest" in self.class_name.lower()
        return takes_rows and not self.outputs and self._has(*_TABLE_PROPERTIES, "OpenRowsetVariable")

    @property
    def is_database_source(self) -> bool:
        reads = self._has(*_TABLE_PROPERTIES, *_QUERY_PROPERTIES, "OpenRowsetVariable")
        return reads and not self.inputs and not self.is_table_destination

    @property
    def connection(self) -> str:
        found = self.element.find("connections/connection")
        return "" if found is None else found.get("connectionManagerRefId") or found.get("connectionManagerID", "")

    @property
    def computed_columns(self) -> list[str]:
        """The columns that a Derived Column adds or replaces."""
        columns = (*self.element.iter("inputColumn"), *self.element.iter("outputColumn"))
        return [c.get("name") or c.get("cachedName", "") for c in columns if "Expression" in _properties(c)]

    def described(self) -> str:
        # Without a readable class, contactInfo starts with the kind of component.
        kind = in_words(self.class_name) or self.element.get("contactInfo", "").partition(";")[0].lower()
        columns = self.computed_columns
        return f'{kind or "component"} "{self.name}"' + (f" ({', '.join(columns)})" if columns else "")

    def table(self, evaluation: Evaluation) -> str:
        if self.properties.get("AccessMode") in _TABLE_IN_VARIABLE and self._has("OpenRowsetVariable"):
            return evaluation.variable(self.properties["OpenRowsetVariable"])
        return next(filter(None, (self._value(name, evaluation) for name in _TABLE_PROPERTIES)), "")

    def query(self, evaluation: Evaluation) -> str:
        """A source's SELECT. Properties that its access mode does not use keep stale values, so the mode decides."""
        mode = self.properties.get("AccessMode")
        if variable := self.properties.get("SqlCommandVariable") if mode in (_QUERY_IN_VARIABLE, None) else None:
            return evaluation.variable(variable)
        by_table = mode == "0" or (mode in _TABLE_IN_VARIABLE and self._has("OpenRowset", "OpenRowsetVariable"))
        written = "" if by_table else self._value("SqlCommand", evaluation)
        return written if written or not (by_table or mode is None) else f"select * from {self.table(evaluation)}"

    def _has(self, *names: str) -> bool:
        is_excel = "excel" in self.class_name.lower() or self.class_name == _EXCEL_SOURCE_2008  # with OLE DB's settings
        return not is_excel and any(name in self.properties for name in names)

    def _value(self, name: str, evaluation: Evaluation) -> str:
        place = f"[{self.name}].[{name}]"
        expression = self.task.expressions.get(place)
        return evaluation.expression(expression, place) if expression else self.properties.get(name, "")


@dataclass(frozen=True)
class Route:
    destination: Component
    sources: list[Component]  # every component that starts a path to it
    between: list[Component]

    @property
    def source_columns(self) -> dict[str, str]:
        """The names that the source's query gives, by lineage id."""
        return {
            column.get("lineageId") or _id(column) or column.get("name", ""): _external_name(column, port)
            for port in self.sources[0].outputs
            for column in port.iter("outputColumn")
        }

    def mapping(self) -> dict[str, str | None]:
        """For each column that the destination fills, the source's column; None where the flow computes it."""
        from_source = self.source_columns
        by_name = {name.lower(): name for name in from_source.values()}
        made = {c.get("lineageId"): c for part in self.between for c in part.element.iter("outputColumn")}
        mapping = {}
        for port in self.destination.inputs:
            for column in port.iter("inputColumn"):
                lineage = column.get("lineageId", "")
                for _ in self.between:  # through each Data Conversion and Sort, which name the column they copy
                    properties = _properties(made[lineage]) if lineage in made else {}
                    if copied := properties.get("SourceInputColumnLineageID") or properties.get("SortColumnId"):
                        lineage = re.sub(r"^#\{(.*)\}$", r"\1", copied)
                name = _external_name(column, port)
                namesake = None if lineage in made else by_name.get(name.lower())
                mapping[name] = from_source.get(lineage, namesake)
        return mapping


class Flow:
    def __init__(self, task: Task, pipeline: Element) -> None:
        self.components = [Component(element, task) for element in pipeline.iter("component")]
        self._paths = [(path.get("startId"), path.get("endId")) for path in pipeline.iter("path")]

    def routes(self) -> Iterator[Route]:
        """One for each table that is filled with good rows, which leaves out those that take an error output."""
        for destination in (part for part in self.components if part.is_table_destination):
            above = self._above(destination)
            sources = [part for part in above if not part.inputs]
            if set(map(_id, destination.inputs)).isdisjoint(end for _, end in self._paths):
                above = sources = [part for part in self.components if part.is_database_source]
            if sources:
                yield Route(destination, sources, [part for part in above if part not in sources])

    def _above(self, component: Component) -> list[Component]:
        found = [component]
        for reached in found:
            ends = set(map(_id, reached.inputs))
            starts = {start for start, end in self._paths if end in ends}
            found += [part for part in self.components if part not in found and starts & set(map(_id, part.outputs))]
        return found[1:]
