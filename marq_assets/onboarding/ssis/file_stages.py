"""Staged tables for the flat files and workbooks that the packages read."""

import re
from collections.abc import Mapping
from dataclasses import replace

from marq_assets.onboarding.draft import column_name, table_name
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flat_files import FILE_NAME, FileLayout, layout_of
from marq_assets.onboarding.ssis.flows import Component, columns, external, label
from marq_assets.onboarding.ssis.origin import system_named
from marq_assets.onboarding.ssis.relations import FlowRelation, Namer, Stage, table_sql
from marq_assets.onboarding.ssis.row_steps import SENSITIVE
from marq_assets.onboarding.ssis.rows import PathColumn, aliased, select_sql
from marq_assets.onboarding.ssis.table_text import TableText
from marq_assets.onboarding.ssis.values import UNTYPED, Value, filled, name_sql, text_sql, type_of
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.sensitive import is_sensitive
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import TEXT, Kind, SqlType


class FileStages:
    """Writes each once, however many flows read it."""

    def __init__(self, project: Project, system: str | None, namer: Namer) -> None:
        self._project, self._namer = project, namer
        folders = {name for source in project.settings.sources.values() if source.path for name in source.serves}
        self._system = system_named(project, system) if system else min(folders) if len(folders) == 1 else None
        self._shared: dict[str, TableText] = {}
        self.warning: str | None = None
        if self._system and self._system not in folders:
            self.warning = f"No source with a `path` in marq.toml serves `{self._system}`. Add one to load the files."

    def copy(
        self, source: Component, name: TableName, mapping: Mapping[str, str], stored_as: Mapping[str, SqlType]
    ) -> Stage:
        """For a flow that only copies. `mapping` gives each destination column's source; none means all."""
        layout, own = layout_of(source), _saved(source)
        mapping = mapping or {heading: heading for heading in own}
        fields, values = {}, {}
        for new, old in mapping.items():
            read_as, wanted = own.get(old, UNTYPED), stored_as.get(new.lower(), UNTYPED)
            type_ = read_as if wanted == UNTYPED or wanted.kind is Kind.TEXT else wanted
            fields[new.lower()] = made = self._field(column_name(new), old, type_)
            value = Value(_heading(source, old, layout), type_)
            values[made] = filled(value) if layout.fills_empty_cells and read_as.family == type_.family else value
        text = self._text(name, source, layout, values)
        return Stage(text, FlowRelation(table_sql(name), fields, history=table_sql(name.history)))

    def shared(self, source: Component) -> Stage:
        """For a model to read."""
        layout = layout_of(source)
        fields = {old: self._field(column_name(old), old, type_) for old, type_ in _saved(source).items()}
        values = {made: Value(_heading(source, old, layout)) for old, made in fields.items()}
        said = " ".join(source.flow.task.element.itertext()).lower()
        variables = {
            name: sql for name, sql in layout.loop_values.items() if re.search(rf"[:@]{re.escape(name[1:])}\b", said)
        }
        if variables and any(column.name == FILE_NAME for column in values):
            variables = {}
        elif variables:
            values[PathColumn(FILE_NAME, TEXT)] = Value(FILE_NAME)
        text = self._text(table_name(self._system or "", layout.stem), source, layout, values)

        def serves(table: StagedTable) -> bool:
            ours = text.table(self._project)
            is_read_alike = ours.header.updated(description="", key=(), keyless=False) == table.header.updated(
                description="", key=(), keyless=False
            )
            return ours.sql == table.sql and is_read_alike

        identity = replace(text, description="").text() + source.connection.part("data source")
        if identity not in self._shared:
            self._shared[identity] = replace(text, name=self._namer(text.name, source.name, serves))
        name, by_name = self._shared[identity].name, {old.lower(): made for old, made in fields.items()}
        relation = FlowRelation(table_sql(name), by_name, history=table_sql(name.history), variables=variables)
        return Stage(self._shared[identity], replace(relation, fills_empty_cells=layout.fills_empty_cells))

    def _field(self, name: str, heading: str, type_: SqlType) -> PathColumn:
        return PathColumn(name, type_, omitted=SENSITIVE * is_sensitive(heading, self._project.settings))

    def _text(
        self, name: TableName, source: Component, layout: FileLayout, values: Mapping[PathColumn, Value]
    ) -> TableText:
        if not self._system:
            raise UnreadableError("it reads no database. Give --files, the system of a source with `path`.")
        if not (values := {made: value for made, value in values.items() if made.is_real}):
            raise UnreadableError("the package lists no column of the file that may be staged.")
        types = {made.name: made.type for made in values if made.type != UNTYPED and made.type.kind is not Kind.TEXT}
        has_dates = any(type_.is_dated for type_ in types.values())
        has_numbers = any(Value("", type_).is_number for type_ in types.values())
        spelling = {
            "date_order": layout.locale.date_order if has_dates else None,
            "decimal_mark": layout.locale.decimal_mark if has_numbers else None,
        }
        file = '"{}"'.format(layout.name.replace('"', '""'))
        return TableText(
            name,
            TableKind.STAGE,
            f"Imported from {source.task.package.name}.",
            select_sql([aliased(value.sql, made.name) for made, value in values.items()], file),
            settings={"source": self._system, **layout.settings, **spelling},
            sections={"types": {own: str(type_) for own, type_ in types.items()}},
            notes=layout.notes,
            to_do=layout.to_do,
            gaps=[f"{source.described()}: {gap}" for gap in layout.gaps],
        )


def _saved(source: Component) -> dict[str, SqlType]:
    return {label(external(column, port)): type_of(column) for port in source.outputs for column in columns(port)}


def _heading(source: Component, name: str, layout: FileLayout) -> str:
    if name != source.properties.get("FileNameColumnName"):
        return name_sql(name.strip())
    layout.notes.append(f"`{name}` has the file's name without its folder.")
    return FILE_NAME if layout.loop else text_sql(layout.name)
