"""Small questions to a source. Each is put as a staged table, so it travels the same read-only road as a load."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from marq_assets.project.queries import DUCKDB
from marq_assets.project.table_file import output_names
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import Hashes, Rows, Source

_COPIES = "marq_copies"


def ask(source: Source, about: StagedTable, query: exp.Query, dialect: str = DUCKDB) -> Iterator[dict[str, Any]]:
    selected = output_names(query, about.file)
    header = about.header.updated(
        key=selected[:1],
        changed_at=(),
        year=None,
        where=None,
        delete_log=None,
        dialect=None if dialect == DUCKDB else dialect,
        types={name: type_ for name, type_ in about.header.types.items() if name in selected},
    )
    probe = replace(
        about, header=header, query=query, sql=query.sql(dialect), selected=selected, where=None, delete_log=None
    )
    with source.read(probe) as reader:
        for batch in reader.rows(Rows(), Hashes.NONE):
            yield from batch.select(selected).iter_rows(named=True)


def repeated_key(source: Source, table: StagedTable, key: Sequence[str]) -> str | None:
    """One value of the key that several rows share, in words. The source counts, over all that the SELECT gives."""
    spelled = {column.alias_or_name.lower(): column.args.get("alias") or column.this for column in table.query.selects}
    columns = [exp.Column(this=spelled[name].copy()) for name in key]
    rows = table.query.copy()
    if not rows.args.get("limit"):
        rows.set("order", None)  # SQL Server refuses it in a subquery
    count = exp.Count(this=exp.Star())
    query = exp.select(*columns, count.as_(_COPIES)).from_(rows.subquery("staged")).group_by(*columns).having(count > 1)
    for row in ask(source, table, query, table.dialect):
        values = ", ".join(f"{name} = {'NULL' if row[name] is None else row[name]}" for name in key)
        return f"{int(row[_COPIES]):,} rows have {values}"
    return None


def only_table(query: exp.Query) -> exp.Table | None:
    """The table that gives a query's rows, unless there is a join or a grouping."""
    origin = query.args.get("from_")
    simple = origin and not any(query.args.get(part) for part in ("joins", "group", "with_"))
    return origin.this if origin and simple and isinstance(origin.this, exp.Table) else None


def written_name(table: exp.Table) -> str:
    """As a source's catalogue takes it."""
    return ".".join(part.name for part in table.parts)
