"""A package's tasks, variables and connections.

The 2008 format holds settings in <Property> children, and later ones in attributes; later ones also wrap lists, as in
<Variables>. `setting` and `children` read both.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.expressions import Variable, Variables
from marq_assets.onboarding.ssis.files import File, UnreadableError

_TRUE = ("true", "1", "-1")
_PROVIDERS = {
    "oracle": r"oracle|oraoledb|msdaora|msora",
    "tsql": r"sqlncli|sqloledb|msoledbsql|sqlclient|sql server",
    "postgres": r"postgres|npgsql",
}
# Attributes by which a task gives a variable its value while the package runs.
_ASSIGNING = {"ResultBinding": "DtsVariableName", "VariableMapping": "VariableName"}


def setting(element: Element, name: str) -> str:
    holders = (*element.findall("Property"), *element.findall("Properties/Property"))
    return element.get(name) or next((holder.text or "" for holder in holders if holder.get("Name") == name), "")


def children(element: Element, tag: str) -> list[Element]:
    return [*element.findall(tag), *element.findall(f"{tag}s/{tag}")]


@dataclass(frozen=True)
class Task:
    element: Element
    variables: Variables  # those in its scope

    @property
    def name(self) -> str:
        return setting(self.element, "ObjectName") or setting(self.element, "EventName") or "unnamed"

    @property
    def kind(self) -> str:
        """In words, such as `script task`."""
        if self.element.tag == "EventHandler":
            return "event handler"
        spelled = setting(self.element, "ExecutableType") or setting(self.element, "CreationName")
        return in_words(spelled) or "task"

    @property
    def disabled(self) -> bool:
        return setting(self.element, "Disabled").lower() in _TRUE

    @property
    def pipeline(self) -> Element | None:
        return self.element.find("ObjectData/pipeline")

    @property
    def statement(self) -> str:
        """What an Execute SQL task runs."""
        data = self.element.find("ObjectData/SqlTaskData")
        return "" if data is None else data.get("SqlStatementSource", "")

    @property
    def expressions(self) -> Mapping[str, str]:
        """Expressions that override properties, by names such as `[Source].[SqlCommand]`."""
        return {found.get("Name", ""): found.text or "" for found in children(self.element, "PropertyExpression")}


class Package:
    def __init__(self, file: File) -> None:
        self.root = file.xml()
        if self.root.tag == "EncryptedData":
            raise UnreadableError("it is encrypted. Save a copy with ProtectionLevel DontSaveSensitive, and import it.")
        if self.root.tag != "Executable":
            raise UnreadableError("it is not an SSIS package.")
        self._documents = [self.root]
        for other in file.project_files:
            with suppress(UnreadableError):  # a parameter that is then missed is reported where it is used
                self._documents.append(other.xml())
        self._assigned = set(_assigned_variables(self.root))

    def tasks(self) -> Iterator[Task]:
        """All but the sequence containers, in the file's order. Nothing inside a disabled container or a handler."""
        parameters = {
            f"$Project::{parameter.get('Name')}": _parameter(parameter, "Value")
            for document in self._documents[1:]
            for parameter in document.findall("Parameter")
        }
        for parameter in children(self.root, "PackageParameter"):
            parameters[f"$Package::{setting(parameter, 'ObjectName')}"] = _parameter(parameter, "ParameterValue")
        yield from self._tasks_in(self.root, self._scope(self.root, Variables(parameters)))

    def dialect_of(self, connection: str) -> str | None:
        """The SQL that a connection manager speaks, by its provider. Nothing else is taken from it."""
        for manager in (found for document in self._documents for found in document.iter("ConnectionManager")):
            name, guid = setting(manager, "ObjectName"), setting(manager, "DTSID")
            if name and (connection.endswith(f"[{name}]") or (guid and connection.startswith(guid))):
                address = " ".join(setting(part, "ConnectionString") for part in manager.iter("ConnectionManager"))
                provider = re.findall(r"(?i)\b(?:provider|driver)\s*=([^;]*)", address)
                spelled = " ".join([setting(manager, "CreationName"), *provider]).lower()
                return next((dialect for dialect, signs in _PROVIDERS.items() if re.search(signs, spelled)), None)
        return None

    def _tasks_in(self, container: Element, outer: Variables) -> Iterator[Task]:
        for element in children(container, "Executable"):
            task = Task(element, self._scope(element, outer))
            if task.disabled or task.kind != "sequence":
                yield task
            if not task.disabled:
                yield from self._tasks_in(element, task.variables)
        yield from (Task(e, outer) for e in children(container, "EventHandler") if children(e, "Executable"))

    def _scope(self, element: Element, outer: Variables) -> Variables:
        own = {}
        for variable in children(element, "Variable"):
            name = setting(variable, "ObjectName")
            computed = setting(variable, "EvaluateAsExpression").lower() in _TRUE
            own[f"{setting(variable, 'Namespace') or 'User'}::{name}"] = Variable(
                value=variable.findtext("VariableValue", ""),
                expression=setting(variable, "Expression") if computed else "",
                set_at_run_time=name in self._assigned,
            )
        return outer.within(own)


def in_words(class_name: str) -> str:
    """`Microsoft.ScriptTask` and its longer and older spellings as `script task`; empty for a GUID."""
    parts = [part for part in re.split(r"[.:]", class_name.partition(",")[0]) if part.isalpha()]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", parts[-1]).lower() if parts else ""


def _parameter(element: Element, holder: str) -> Variable:
    secret = setting(element, "Sensitive").lower() in _TRUE
    return Variable("" if secret else setting(element, holder), set_at_run_time=secret)


def _assigned_variables(root: Element) -> Iterator[str]:
    for element in root.iter():
        names = [element.get("ReadWriteVariables", "")]
        if element.tag in _ASSIGNING:
            names.append(setting(element, _ASSIGNING[element.tag]))
        elif element.tag == "ParameterBinding" and element.get("ParameterDirection") != "Input":
            names.append(element.get("DtsVariableName", ""))
        elif element.tag == "ExpressionTask":
            names.append(element.get("Expression", "").partition("=")[0])
        yield from re.findall(r"\w+", " ".join(names))
