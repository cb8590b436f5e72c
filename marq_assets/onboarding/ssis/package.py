"""A package's tasks, their order, and its variables and connections."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.connections import Connection
from marq_assets.onboarding.ssis.elements import children, in_words, is_true, property_expressions, setting
from marq_assets.onboarding.ssis.expressions import Evaluation, Variable, Variables
from marq_assets.onboarding.ssis.files import File, UnreadableError

# Attributes by which a task gives a variable its value while the package runs.
_ASSIGNING = {
    "ResultBinding": "DtsVariableName",
    "VariableMapping": "VariableName",
    "ForEachVariableMapping": "VariableName",
}
_ON_SUCCESS_OR_COMPLETION, _BY_OUTCOME_ALONE = ("", "0", "2"), ("", "2")  # a constraint's Value and EvalOp


@dataclass(eq=False)
class Task:
    """A task or a container."""

    element: Element
    variables: Variables  # those in its scope
    package: "Package"
    container: "Task | None" = None
    inside: list["Task"] = field(default_factory=list)
    follows: list["Task"] = field(default_factory=list)  # by a precedence constraint of its own
    own_condition: str = ""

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

    def described(self) -> str:
        return f'{self.kind} "{self.name}"'

    @property
    def disabled(self) -> bool:
        return is_true(setting(self.element, "Disabled"))

    @property
    def pipeline(self) -> Element | None:
        return self.element.find("ObjectData/pipeline")

    @property
    def sql_data(self) -> Element | None:
        return self.element.find("ObjectData/SqlTaskData")

    @cached_property
    def statement(self) -> str:
        """What an Execute SQL task runs. Empty if that is in a file."""
        if (data := self.sql_data) is None:
            return ""
        text, held_in = data.get("SqlStatementSource", ""), data.get("SqlStmtSourceType", "DirectInput")
        if expression := self.expressions.get("SqlStatementSource"):
            text = Evaluation(self.variables).expression(expression, self.name)
        return {"DirectInput": text, "Variable": Evaluation(self.variables).variable(text)}.get(held_in, "")

    @property
    def child_package(self) -> str:
        """The file that an Execute Package task runs, in lower case."""
        data = self.element.find("ObjectData/ExecutePackageTask")
        if data is None or "PackageName" in self.expressions:
            return ""
        connection = self.package.connection(data.findtext("Connection", ""))
        path = data.findtext("PackageName") or connection.value("ConnectionString", Evaluation(self.variables))
        return PureWindowsPath(path).name.lower()

    @property
    def expressions(self) -> Mapping[str, str]:
        return property_expressions(self.element)

    @property
    def loops(self) -> list["Task"]:
        """Those around it, from the innermost."""
        return [task for task in list(self._outwards())[1:] if task.kind.replace(" ", "").endswith("loop")]

    @cached_property
    def earlier(self) -> list["Task"]:
        """Every task that ends before it starts."""
        found = [before for task in self._outwards() for before in task.follows]
        for task in found:
            found += [other for other in (*task.follows, *task.inside) if other not in found]
        return found

    @property
    def condition(self) -> str:
        """When it runs, if that is not in every good run."""
        around = list(self._outwards())
        before = [task for task in self.earlier if any(task.container is own.container for own in around)]
        return next(filter(None, (task.own_condition for task in (*around, *before))), "")

    def _outwards(self) -> Iterator["Task"]:
        task: Task | None = self
        while task:
            yield task
            task = task.container


class Package:
    """One .dtsx file, with its project's parameters and connection managers."""

    def __init__(self, file: File) -> None:
        self.path = file.name
        self.name = PureWindowsPath(file.name).name.rpartition(":")[2]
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
        # In the file's order, with nothing from inside a disabled container or a handler.
        self.tasks = list(self._tasks_in(self.root, None, self._scope(self.root, self._parameters())))

    def connection(self, *references: str) -> Connection:
        """By its id before its name, since a component keeps the name that a connection once had."""
        managers = [
            found
            for document in self._documents
            for found in document.iter("ConnectionManager")
            if setting(found, "ObjectName")
        ]
        said = " ".join(references).lower()
        by_id = (m for m in managers for own in (setting(m, "DTSID"), m.get("refId")) if own and own.lower() in said)
        by_name = (m for m in managers if f"[{setting(m, 'ObjectName').lower()}]" in said)
        return Connection(next(by_id, next(by_name, None)))

    def _parameters(self) -> Variables:
        parameters = {
            f"$Project::{parameter.get('Name')}": _parameter(parameter, "Value", "ID", _PROJECT_TYPES)
            for document in self._documents[1:]
            for parameter in document.findall("Parameter")
        }
        for parameter in children(self.root, "PackageParameter"):
            parameters[f"$Package::{setting(parameter, 'ObjectName')}"] = _parameter(
                parameter, "ParameterValue", "DTSID"
            )
        return Variables(parameters)

    def _tasks_in(self, element: Element, container: Task | None, outer: Variables) -> Iterator[Task]:
        tasks = [Task(own, self._scope(own, outer), self, container) for own in children(element, "Executable")]
        _put_in_order(tasks, children(element, "PrecedenceConstraint"))
        if container:
            container.inside = tasks
        for task in tasks:
            if task.disabled or task.kind != "sequence":
                yield task
            if not task.disabled:
                yield from self._tasks_in(task.element, task, task.variables)
        yield from (Task(e, outer, self) for e in children(element, "EventHandler") if children(e, "Executable"))

    def _scope(self, element: Element, outer: Variables) -> Variables:
        own = {}
        for variable in children(element, "Variable"):
            name, value = setting(variable, "ObjectName"), variable.find("VariableValue")
            computed = is_true(setting(variable, "EvaluateAsExpression"))
            own[f"{setting(variable, 'Namespace') or 'User'}::{name}"] = Variable(
                value=variable.findtext("VariableValue", ""),
                expression=setting(variable, "Expression") if computed else "",
                set_at_run_time=name in self._assigned,
                type_code="" if value is None else value.get("DataType", ""),
                guid=setting(variable, "DTSID"),
            )
        return outer.within(own)


# A project's parameters number their types as .NET does.
_PROJECT_TYPES = {"3": "11", "7": "2", "9": "3", "11": "20", "13": "4", "14": "5", "15": "14", "16": "7", "18": "8"}


def _parameter(element: Element, holder: str, id_holder: str, codes: Mapping[str, str] | None = None) -> Variable:
    secret, code = is_true(setting(element, "Sensitive")), setting(element, "DataType")
    value = "" if secret else setting(element, holder)
    return Variable(value, "", secret, codes.get(code, "") if codes else code, setting(element, id_holder))


def _put_in_order(tasks: list[Task], constraints: list[Element]) -> None:
    by_id = {own: task for task in tasks for own in (task.element.get("refId"), setting(task.element, "DTSID")) if own}
    for constraint in constraints:
        ends = {is_true(end.get("IsFrom")): end.get("IDREF", "") for end in constraint.findall("Executable")}
        start, end = (by_id.get(constraint.get(name) or ends.get(name == "From", "")) for name in ("From", "To"))
        if start and end:
            end.follows.append(start)
            if setting(constraint, "EvalOp") not in _BY_OUTCOME_ALONE:
                end.own_condition = f"when {setting(constraint, 'Expression')}"
            elif setting(constraint, "Value") not in _ON_SUCCESS_OR_COMPLETION:
                end.own_condition = f'when "{start.name}" fails'


def _assigned_variables(root: Element) -> Iterator[str]:
    for element in root.iter():
        names = [element.get("ReadWriteVariables", "")]
        if element.tag in _ASSIGNING:
            names.append(setting(element, _ASSIGNING[element.tag]))
        elif element.tag == "ParameterBinding" and element.get("ParameterDirection") != "Input":
            names.append(element.get("DtsVariableName", ""))
        elif element.tag == "ExpressionTask":
            names.append(element.get("Expression", "").partition("=")[0])
        elif element.tag == "property" and element.get("name") in ("VariableName", "ReadWriteVariables"):
            names.append(element.text or "")
        elif element.tag == "Executable":
            names += [setting(element, step).partition("=")[0] for step in ("InitExpression", "AssignExpression")]
        yield from re.findall(r"\w+", " ".join(names))
