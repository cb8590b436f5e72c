"""How a Flat File or an Excel source reads its file, in marq's settings."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element

from marq_assets.onboarding.ssis.connections import Connection
from marq_assets.onboarding.ssis.elements import children, is_true, property_expressions, setting, whole_number
from marq_assets.onboarding.ssis.expressions import UNKNOWN, Evaluation
from marq_assets.onboarding.ssis.flows import Component, Purpose
from marq_assets.onboarding.ssis.package import Task
from marq_assets.onboarding.ssis.scripts import named_tables, written_tables
from marq_assets.onboarding.ssis.values import Locale, text_sql

FILE_NAME = "filename"  # the column that a pattern of files gains
_CODE_PAGES = {65001: "utf-8", 1200: "utf-16", 20127: "ascii", 28591: "latin-1", 28605: "iso8859-15"}
_FULL_PATH, _NAME_ALONE = "0", "2"  # what a loop's variable holds; 1 is the name with its ending


@dataclass
class FileLayout:
    """A file's name, or a pattern of names, and the settings that read it."""

    name: str = ""
    settings: dict[str, object] = field(default_factory=dict)
    locale: Locale = field(default_factory=Locale)
    fills_empty_cells: bool = False  # with empty text, or with 0
    loop: Task | None = None  # which the pattern replaces
    loop_values: dict[str, str] = field(default_factory=dict)  # SQL for the loop's variable, by `@name`
    notes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    @property
    def stem(self) -> str:
        return re.sub(r"[\W_]+", "_", PureWindowsPath(self.name).stem).strip("_") or "files"


def unescaped(text: str) -> str:
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)


def file_columns(connection: Connection) -> list[Element]:
    return children(connection.details, "FlatFileColumn")


def layout_of(component: Component) -> FileLayout:
    connection, evaluation, layout = component.connection, Evaluation(component.task.variables), FileLayout()
    layout.locale = Locale.numbered(component.element.get("localeId") or setting(connection.details, "LocaleID"))
    path, saved = connection.value("ConnectionString", evaluation), setting(connection.details, "ConnectionString")
    if component.role is Purpose.EXCEL_SOURCE or connection.part("data source"):
        given = connection.value("ExcelFilePath", evaluation)
        path, saved = given or connection.part("data source", path) or path, connection.part("data source")
    if component.role is Purpose.EXCEL_SOURCE:
        _read_workbook(component, evaluation, layout)
    elif component.role is Purpose.FILE_SOURCE:
        _read_text(component, evaluation, layout)
    layout.name = PureWindowsPath(path).name
    if UNKNOWN in layout.name or not layout.name:
        layout.name = PureWindowsPath(saved).name or component.name
        if not _take_loop(component, layout):
            layout.gaps.append("the file's name is known only while the package runs. Give it, or a pattern with *.")
    if component.role is Purpose.EXCEL_SOURCE and layout.name.lower().endswith((".xls", ".xlsb", ".xlsm")):
        layout.name = f"{layout.name.rpartition('.')[0]}.xlsx"
        layout.to_do.append(f"marq reads .xlsx workbooks only. Save the file as {layout.name}.")
    layout.notes += evaluation.notes
    return layout


def _read_text(component: Component, evaluation: Evaluation, layout: FileLayout) -> None:
    """SSIS takes cells by their place, whatever the file calls them. So does `headings`."""
    connection, settings = component.connection, layout.settings

    def given(name: str) -> str:
        return unescaped(connection.value(name, evaluation))

    listed = file_columns(connection)
    names = [setting(column, "ObjectName") for column in listed]
    *between, end = [unescaped(setting(column, "ColumnDelimiter")) for column in listed] or [""]
    settings["encoding"] = "utf-16" if is_true(given("Unicode")) else _encoding(whole_number(given("CodePage")), layout)
    layout.fills_empty_cells = not is_true(component.properties.get("RetainNulls"))
    if given("Format") in ("FixedWidth", "RaggedRight"):
        widths = [whole_number(setting(c, "ColumnWidth")) or whole_number(setting(c, "MaximumWidth")) for c in listed]
        settings["widths"] = {name: width or 8000 for name, width in zip(names, widths, strict=True)}
        layout.notes.append("marq trims the blanks around a fixed-width cell, which SSIS keeps.")
    else:
        quote = given("TextQualifier").replace("<none>", "")
        settings["separator"] = between[0] if between else "\x1f" * bool(listed) or None
        settings["quote"] = None if quote == '"' else quote
        settings["headings"] = names or None
        if len(set(between)) > 1 or any(len(sign) != 1 for sign in between) or len(quote) > 1 or end.strip("\r\n"):
            layout.gaps.append("marq reads lines of cells with one separator and one quote, each of one character.")
    skipped = whole_number(given("HeaderRowsToSkip")) + whole_number(given("DataRowsToSkip"))
    if listed:
        settings["skip"] = skipped + is_true(given("ColumnNamesInFirstDataRow")) or None
    else:
        layout.notes.append("The package does not list the file's columns, so they are found by their headings.")


def _encoding(code_page: int, layout: FileLayout) -> str | None:
    name = _CODE_PAGES.get(code_page, f"cp{code_page}")
    try:
        codecs.lookup(name)
    except LookupError:
        layout.gaps += [f"marq knows no encoding for the code page {code_page}. Set `encoding`."] if code_page else []
        return None
    return name


def _read_workbook(component: Component, evaluation: Evaluation, layout: FileLayout) -> None:
    whole = re.fullmatch(
        r"(?is)select\s+\*\s+from\s+[\[`'\"]*([^$]+)\$[\]`'\";\s]*", component.query(evaluation).strip()
    )
    if whole and UNKNOWN not in whole[1]:
        layout.settings["sheet"] = whole[1]
    else:
        layout.gaps.append("it reads a range, or has a query of its own. Say that in the SELECT, and set `sheet`.")
    if re.search(r"(?i)\bhdr\s*=\s*no", setting(component.connection.details, "ConnectionString")):
        layout.gaps.append("its sheet has no headings. Give it a row of them.")


def _take_loop(component: Component, layout: FileLayout) -> bool:
    """A loop over a folder's files becomes a pattern."""
    task, expressions = component.task, " ".join(property_expressions(component.connection.element).values())
    for loop in task.loops[:1]:
        listed = loop.element.iterfind("ForEachEnumerator//FEFEProperty")
        own = {name: value for found in listed for name, value in found.attrib.items()}
        mapped = [setting(found, "VariableName") for found in children(loop.element, "ForEachVariableMapping")]
        if not (own and mapped and expressions):
            break
        evaluation = Evaluation(loop.variables)
        for enumerator in loop.element.findall("ForEachEnumerator"):
            for name, text in property_expressions(enumerator).items():
                own[name.replace("Directory", "Folder")] = evaluation.expression(text, loop.name)
        layout.loop, layout.name = loop, own.get("FileSpec") or "*.*"
        layout.loop_values = dict(_loop_values(mapped[0], own))
        layout.notes.append(
            "It holds the rows of the files that are in the folder now, so leave them there once loaded."
        )
        if UNKNOWN in layout.name or is_true(own.get("Recurse")) or len(task.loops) > 1:
            layout.gaps.append(f"{loop.described()} reads several folders, or names that only a run knows.")
        if task.condition and task.condition != loop.condition and not _skips_logged_files(task, loop):
            layout.gaps.append(f"a file is loaded only {task.condition}. Say that in the pattern or the SELECT.")
        return True
    return False


def _skips_logged_files(flow: Task, loop: Task) -> bool:
    """Whether the condition is that a log, which the loop writes after each load, lacks the file."""
    tested = re.fullmatch(r"when\s*@\[([^]]+)\]\s*==\s*0\s*", flow.condition)
    logs = {name for task in loop.inside if flow in task.earlier for name in written_tables(_saved_statement(task))}
    return any(
        tested and tested[1] == binding.get("DtsVariableName") and "count" in _saved_statement(task).lower()
        for task in flow.follows
        if logs & named_tables(_saved_statement(task))
        for binding in task.element.iter("ResultBinding")
    )


def _saved_statement(task: Task) -> str:
    return "" if task.sql_data is None else task.sql_data.get("SqlStatementSource", "")


def _loop_values(variable: str, settings: dict[str, str]) -> Iterator[tuple[str, str]]:
    form, folder = settings.get("FileNameRetrievalType", _FULL_PATH), settings.get("Folder", "").rstrip("\\") + "\\"
    forms = {
        _FULL_PATH: f"{text_sql(folder)} || {FILE_NAME}",
        _NAME_ALONE: rf"regexp_replace({FILE_NAME}, '\.[^.]*$', '')",
    }
    if UNKNOWN not in folder or form != _FULL_PATH:
        yield f"@{variable.rpartition('::')[2].lower()}", forms.get(form, FILE_NAME)
