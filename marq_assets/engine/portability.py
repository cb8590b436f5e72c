"""Refuses, with no connection, what the project's warehouse could not do faithfully."""

from marq_assets.analysis.rendering.dialect import Dialect
from marq_assets.databases import warehouse_database
from marq_assets.engine.publishing import published_tables
from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB
from marq_assets.project.tables import Model


def refuse_unportable(project: Project, dialect: Dialect | None = None) -> Project:
    dialect = dialect or warehouse_database(project).dialect
    for table in project.tables.values():
        if isinstance(table, Model) and table.dialect == DUCKDB:
            dialect.refuse_unsupported(table.query, table.file)
        elif isinstance(table, Model) and table.dialect != dialect.name:
            raise ProjectError(
                f'{table.file}: it is written in `dialect = "{table.dialect}"`, '
                f"but the warehouse speaks {dialect.name}. Remove `dialect`, and write it in DuckDB's SQL."
            )
        for check in table.checks:
            dialect.refuse_unsupported(check.query, f"{table.file}, check `{check.name}`")
    published_tables(project)
    return project
