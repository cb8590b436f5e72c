"""`marq add warehouse`: external tables' files from the warehouse's own catalogue."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sqlglot import exp

from marq_assets.engine import Engine
from marq_assets.onboarding.draft import (
    Outcome,
    existing_file,
    file_of,
    identifier,
    in_house_style,
    table_name,
    toml_comment,
    toml_value,
)
from marq_assets.onboarding.new_files import write_new
from marq_assets.onboarding.proposals import is_likely_secret
from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.names import ETL_SCHEMA, LANDING_SUFFIX, WORK_SCHEMA, TableName
from marq_assets.project.queries import DUCKDB
from marq_assets.project.sensitive import is_sensitive
from marq_assets.warehouse.errors import WarehouseError

WAREHOUSE = "warehouse"  # in the place of a source's name
_SERVERS_OWN = ("information_schema", "pg_catalog", "sys")


def add_external(engine: Engine, patterns: Sequence[str]) -> Iterator[Outcome]:
    root = engine.project.root
    for spelled in _matching(engine, patterns):
        name = table_name(spelled.schema, spelled.table)
        if path := existing_file(root, name):
            yield Outcome(name, path.relative_to(root).as_posix(), written=False)
        elif str(name) != str(spelled).lower():
            error = f"{spelled} cannot be a file's name. Make a view of it with a name of letters, digits and _."
            yield Outcome(name, file_of(name), written=False, error=error)
        else:
            yield _written(engine, name, spelled)


def _matching(engine: Engine, patterns: Sequence[str]) -> list[TableName]:
    """As the warehouse spells them. A pattern that matches nothing is refused before any file is written."""
    marqs = {name for name, state in engine.states().items() if state.kind.is_marqs}
    listing = engine.warehouse.rows("select table_schema, table_name from information_schema.tables order by 1, 2")
    others = {
        str(name): TableName(schema, table)
        for schema, table in listing
        for name in [TableName(schema.lower(), table.lower())]
        if name not in marqs and name.schema not in (ETL_SCHEMA, WORK_SCHEMA, *_SERVERS_OWN)
        if not (name.is_history or name.schema.endswith(LANDING_SUFFIX))
    }
    found = []
    for pattern in patterns:
        matches = [spelled for name, spelled in others.items() if fnmatchcase(name, pattern.lower().replace("%", "*"))]
        if not matches:
            cure = suggestion(pattern, others) or " Name it as schema.table, and check the grants."
            raise ProjectError(f"Apart from marq's own, the warehouse has no table that matches `{pattern}`.{cure}")
        found += matches
    return list(dict.fromkeys(found))


def _written(engine: Engine, name: TableName, spelled: TableName) -> Outcome:
    try:
        names = [column.name.lower() for column in engine.warehouse.catalogue.columns(spelled)]
    except WarehouseError as error:
        return Outcome(name, file_of(name), written=False, error=str(error))
    secrets = [column for column in names if is_likely_secret(column) or is_sensitive(column, engine.project.settings)]
    if secrets == names:
        return Outcome(name, file_of(name), written=False, error="It has no column but secrets. Write it by hand.")
    notes = [f"Left out as likely secrets: {', '.join(secrets)}."] if secrets else []
    schema, table = (
        identifier(part) if part == part.lower() else exp.to_identifier(part, quoted=True)
        for part in (spelled.schema, spelled.table)
    )
    columns = (exp.Column(this=identifier(column)) for column in names if column not in secrets)
    query = exp.select(*columns).from_(exp.Table(this=table, db=schema))
    header = ['kind = "external"', f"description = {toml_value(f'{spelled}, which something else fills.')}"]
    text = "\n".join(["/*", *header, *map(toml_comment, notes), "*/", in_house_style(query, DUCKDB), ""])
    return Outcome(
        name, file_of(name), write_new(engine.project.root / file_of(name), text), notes=notes, external=True
    )
