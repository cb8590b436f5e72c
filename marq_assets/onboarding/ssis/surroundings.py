"""What the tasks around a flow, and the file that it writes, mean for its table."""

from marq_assets.onboarding.ssis.elements import is_true, setting
from marq_assets.onboarding.ssis.flat_files import file_columns, layout_of, unescaped
from marq_assets.onboarding.ssis.flows import Component, Flow, Purpose
from marq_assets.onboarding.ssis.package import Task
from marq_assets.onboarding.ssis.scripts import emptied_tables
from marq_assets.onboarding.ssis.table_text import TableText
from marq_assets.onboarding.ssis.targets import EXPORTS, FlowTarget


def loops_replaced(flow: Flow) -> list[Task]:
    """Those over a folder's files, for which a pattern of names stands."""
    sources = (part for part in flow.components if part.role in (Purpose.FILE_SOURCE, Purpose.EXCEL_SOURCE))
    return [loop for part in sources if (loop := layout_of(part).loop)]


def add_surroundings(text: TableText, target: FlowTarget) -> None:
    distinct = target.distinct
    if len(distinct) < len(target.destinations):
        text.notes.append("Several flows load it in the same way. Their rows are taken once.")
    if len(distinct) > 1 and _replace_each_other(target):
        text.gaps.append("its flows replace each other's rows, or are alternatives. Keep those whose rows you want.")
    for destination in distinct:
        task, replaced = destination.task, loops_replaced(destination.flow)
        for loop in (loop for loop in task.loops if loop not in replaced):
            said = f'"{task.name}" runs many times, in {loop.described()}. This is what one pass reads.'
            (text.to_do if text.kind.keeps_history else text.gaps).append(said)
        if task.condition:
            text.notes.append(f'"{task.name}" ran only {task.condition}. marq loads the table in every run.')


def add_export(text: TableText, target: FlowTarget) -> None:
    destination = target.destinations[0]
    details, path = destination.connection.details, f"{EXPORTS}/{target.name.table}.csv"
    text.settings["export"] = {"path": path, "spreadsheet": False}
    text.notes.append(f"The file is now {path}: UTF-8, with commas, headings in lower case, and no set order of rows.")
    separators = {unescaped(setting(column, "ColumnDelimiter")) for column in file_columns(destination.connection)[:-1]}
    is_csv = separators <= {","} and setting(details, "Format") == "Delimited"
    if not is_csv or not is_true(setting(details, "ColumnNamesInFirstDataRow")) or destination.properties.get("Header"):
        text.to_do.append(f"{destination.described()} wrote another layout than a CSV with headings. Tell its readers.")
    if layout_of(destination).gaps:
        text.to_do.append(f"{destination.described()} named its file anew in each run. It now has one name.")


def _replace_each_other(target: FlowTarget) -> bool:
    """Whether a table is emptied between its flows, or a condition chooses among them."""
    tasks = list(dict.fromkeys(own.task for own in target.distinct))
    if not target.place:
        return sum(is_true(own.properties.get("Overwrite")) for own in target.distinct) > 1
    packages = dict.fromkeys(task.package for task in tasks)
    emptying = [task for own in packages for task in own.tasks if _empties(task, target.destinations[0])]
    after_a_flow = any(flow in task.earlier for task in emptying for flow in tasks)
    return after_a_flow or len({task.package for task in emptying}) > 1 or len({task.condition for task in tasks}) > 1


def _empties(task: Task, destination: Component) -> bool:
    return not task.disabled and destination.place.name in emptied_tables(task.statement)
