"""A data dictionary in Markdown, from the table files alone."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from marq_assets.project.headers import DimensionHeader
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Model, StagedTable, Table

MARK = "<!-- `marq dictionary` writes everything below this line. Edit the table files instead. -->"

_ADDED = """\
## Columns that marq adds

These are not repeated under each table. Load times are UTC.

| column | in | meaning |
|---|---|---|
| `stage_source` | staged tables | Source that the row came from; part of the key |
| `stage_created`, `stage_modified` | staged tables | Loads that first saw the row, and last saw it change |
| `stage_deleteflag` | staged tables | 1 if the source no longer has the row |
| `sys_hash_id` | staged tables | Hash of the row's values |
| `psa_valid_from`, `psa_valid_to` | `<schema>_psa` | Loads that opened and closed the version; NULL while current |
| `psa_deleted_at` | `<schema>_psa` | Load that found the row deleted |
| `effective_from`, `effective_to` | dimensions | The version's first day, and the day after its last |
| `is_current` | dimensions | 1 on the version in force on the run's date |
| `deleted_at` | dimensions | When the member was deleted at the source |
| `last_loaded`, `modified_by_user` | tables, dimensions, facts | Load and database user that last changed the row |"""


def dictionary(project: Project, over: str = "") -> str:
    """The page. Of `over`, an earlier page, all that stands above the mark is kept."""
    preface = over.partition(MARK)[0].rstrip() or "# Data dictionary"
    tables = [project.tables[name] for name in sorted(project.tables)]
    schemas = {schema: list(group) for schema, group in groupby(tables, lambda table: table.name.schema)}
    contents = ((f"`{schema}`", _links(table.name for table in group)) for schema, group in schemas.items())
    parts = [preface, MARK, "## Tables", _grid(("schema", "tables"), contents), _ADDED]
    for schema, group in schemas.items():
        parts += [f"## Schema {schema}", *(part for table in group for part in _entry(project, table))]
    return "\n\n".join(parts) + "\n"


def _entry(project: Project, table: Table) -> Iterator[str]:
    yield f"### {table.name}"
    if table.header.description:
        yield _text(table.header.description)
    yield "\n".join(f"- {label}: {value}" for label, value in _facts(table).items() if value)
    if twin := _same_columns(project, table):
        yield f"Its columns are those of {_links([twin])}."
    elif meanings := _meanings(table):
        yield _grid(("column", "meaning"), ((_codes([name]), meaning) for name, meaning in meanings.items()))
    if table.checks:
        checks = ((_codes([check.name]), check.severity, _text(check.description)) for check in table.checks)
        yield _grid(("check", "severity", "rule"), checks)


def _facts(table: Table) -> Mapping[str, str]:
    export = table.header.export if isinstance(table, Model) else None
    return {
        "Kind": table.kind,
        "System": _codes(table.header.source) if isinstance(table, StagedTable) else "",
        "Key": _codes(table.key),
        "Year": _codes([table.year] if table.year else []),
        "Reads": _links(sorted(table.upstream)),
        "Exported to": _text(export.path) if export else "",
        "Owner": _text(table.header.owner or ""),
    }


def _same_columns(project: Project, table: Table) -> TableName | None:
    """The table that a bare `select *` copies."""
    copied = (name for name in sorted(table.upstream) if project.tables[name].columns == table.selected)
    return None if table.comments else next(copied, None)


def _meanings(table: Table) -> Mapping[str, str]:
    meanings = {name: _text(table.comments.get(name, "")) for name in table.selected if name in table.columns}
    if not isinstance(table, Model):
        return meanings
    if isinstance(table.header, DimensionHeader):
        return {table.identity[0]: "Number of the version, kept for good; -1 is the unknown member", **meanings}
    for name, lookup in table.lookups.items():
        when = f", as in force at {_codes([lookup.at])}" if lookup.at else ""
        meanings[name] = f"Key of {_links([TableName.parse(lookup.dimension)])} for {_codes(lookup.on)}{when}"
    return meanings


def _grid(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (headings, *rows))
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def _links(names: Iterable[TableName]) -> str:
    return ", ".join(f"[`{name}`](#{name.schema}{name.table})" for name in names)


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" if re.fullmatch(r"\w+", name) else _text(name) for name in names)


def _text(words: str) -> str:
    """On one line, with nothing that Markdown would take for markup. An underscore within a word is none."""
    return re.sub(r"[\\`*\[\]<>|#&~]|\b_|_\b", r"\\\g<0>", " ".join(words.split()))
