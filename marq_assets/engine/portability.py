"""Refuses, with no connection, SQL that the project's warehouse could not run faithfully."""

from marq_assets.dialects import refuse_unsupported
from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB
from marq_assets.project.tables import Model
from marq_assets.warehouses import warehouse_dialect


def refuse_unportable(project: Project, dialect: str | None = None) -> Project:
    dialect = dialect or warehouse_dialect(project)
    for table in project.tables.values():
        if isinstance(table, Model) and table.dialect == DUCKDB:
            refuse_unsupported(table.query, dialect, table.file)
        elif isinstance(table, Model) and table.dialect != dialect:
            raise ProjectError(
                f'{table.file}: it is written in `dialect = "{table.dialect}"`, but the warehouse speaks {dialect}. '
                "Remove `dialect`, and write it in DuckDB's SQL."
            )
        for check in table.checks:
            refuse_unsupported(check.query, dialect, f"{table.file}, check `{check.name}`")
    return project
