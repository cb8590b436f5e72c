"""Any other database, through SQLAlchemy. It is read whole."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import sqlalchemy as sa
import sqlglot
from sqlalchemy import exc
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

from marq_assets.analysis.rendering.dialect import Rendered
from marq_assets.project.queries import table_references
from marq_assets.project.types import TEXT, Kind, SqlType
from marq_assets.sources.base import MissingTableError, SourceError, TransientError
from marq_assets.sources.sql.batching import from_rows
from marq_assets.sources.sql.columns import SourceColumn, decimal_column
from marq_assets.sources.sql.queries import Query, no_rows
from marq_assets.sources.sql.session import Batches, IndexPart, Session

# The widest of each family, since an engine may not hold a column to its declared size.
_KINDS = (
    (sa.Boolean, Kind.BOOLEAN),
    (sa.Integer, Kind.BIGINT),
    (sa.Float, Kind.DOUBLE),
    (sa.DateTime, Kind.TIMESTAMP),
    (sa.Date, Kind.DATE),
    (sa.Time, Kind.TIME),
    ((sa.LargeBinary, sa.BINARY, sa.VARBINARY), Kind.BINARY),
)
_STEPS_BETWEEN_CLOCK_READS = 10_000


class GenericSession(Session):
    errors = (exc.SQLAlchemyError,)
    one_snapshot = can_filter = can_hash = False
    _connection: sa.Connection | None = None

    def open(self) -> None:
        if self.timeout:
            self.warnings.append(f"`timeout` has no effect on {self.address.url.drivername}. Set one in the `url`.")
        self._connect(self.address.url)

    def _connect(self, url: sa.URL, **options: Any) -> sa.Connection:
        self._connection = sa.create_engine(url, poolclass=sa.NullPool, **options).connect()
        return self._connection

    def close(self) -> None:
        if self._connection:
            with suppress(exc.SQLAlchemyError):
                self._connection.close()

    def sort(self, error: Exception) -> type[SourceError]:
        if isinstance(error, exc.NoSuchTableError):
            return MissingTableError
        return TransientError if isinstance(error, exc.DBAPIError) and error.connection_invalidated else SourceError

    def explain(self, error: Exception) -> str:
        if isinstance(error, exc.NoSuchTableError):
            return f"there is no table `{error}`"
        return str(error.orig if isinstance(error, exc.DBAPIError) else error)

    def describe(self, query: Rendered) -> list[SourceColumn]:
        """A driver need not say what types a query gives, so they are worked out from the catalogue."""
        try:
            types = list(self._types(query.sql))
        except SqlglotError:
            types = []
        with closing(self._run(no_rows(query))) as result:
            names = list(result.keys())
        types = types if len(types) == len(names) else [TEXT] * len(names)
        return [SourceColumn(name, str(type_), type_) for name, type_ in zip(names, types, strict=True)]

    def batches(self, query: Query) -> Batches:
        with closing(self._run(query.sql)) as result:
            yield from from_rows(result.fetchmany, query.fields)

    def default_schema(self) -> str:
        return self._inspector.default_schema_name or ""

    def table_names(self, schema: str) -> list[str]:
        return [*self._inspector.get_table_names(schema or None), *self._inspector.get_view_names(schema or None)]

    def indexes(self, schema: str, table: str) -> list[IndexPart]:
        inspector, place = self._inspector, (table, schema or None)
        found: list[tuple[bool, Any]] = [(True, inspector.get_pk_constraint(*place)["constrained_columns"])]
        with suppress(NotImplementedError):
            found += [(True, unique["column_names"]) for unique in inspector.get_unique_constraints(*place)]
        for index in inspector.get_indexes(*place):
            partial = any(option.endswith("_where") for option in index.get("dialect_options", ()))
            found.append((bool(index["unique"]) and not partial, index["column_names"]))
        return [IndexPart(number, unique, name) for number, (unique, names) in enumerate(found) for name in names]

    @property
    def _inspector(self) -> sa.Inspector:
        assert self._connection
        return sa.inspect(self._connection)

    def _run(self, sql: str) -> sa.CursorResult[Any]:
        assert self._connection
        return self._connection.exec_driver_sql(sql, execution_options={"no_parameters": True, "stream_results": True})

    def _types(self, sql: str) -> Iterator[SqlType]:
        query = sqlglot.parse_one(sql, self.syntax.dialect.name)
        schema: dict[str, object] = {}
        for place, table in enumerate(table_references(query)):  # under names of one depth, as sqlglot needs
            columns = self._inspector.get_columns(table.name, table.db or None)
            schema[f"stored_{place}"] = {column["name"].lower(): str(_type(column["type"])) for column in columns}
            table.replace(exp.table_(f"stored_{place}", alias=table.alias_or_name))
        for name in query.find_all(exp.Identifier):
            name.set("this", name.name.lower())
        typed = annotate_types(qualify(query, schema=schema, validate_qualify_columns=False), schema)
        assert isinstance(typed, exp.Query)
        for column in typed.selects:
            try:
                type_ = SqlType.parse(column.type.sql() if column.type else "")
            except ValueError:
                type_ = TEXT
            yield SqlType(Kind.BIGINT) if type_.is_integer else type_


class SqliteSession(GenericSession):
    one_snapshot = True
    _deadline = math.inf

    def open(self) -> None:
        import sqlite3

        location = f"{self.address.file.resolve().as_uri()}?mode=ro"
        self.warnings += self.address.unused_options()

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(location, uri=True, check_same_thread=False, timeout=self.timeout or 5)
            connection.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS_BETWEEN_CLOCK_READS)
            connection.text_factory = _text_or_bytes
            return connection

        self._connect(sa.make_url("sqlite://"), creator=connect).exec_driver_sql("begin")

    def sort(self, error: Exception) -> type[SourceError]:
        cause = self.explain(error)
        return TransientError if cause in ("database is locked", "interrupted") else super().sort(error)

    def _run(self, sql: str) -> sa.CursorResult[Any]:
        self._deadline = time.monotonic() + (self.timeout or math.inf)
        return super()._run(sql)


def _text_or_bytes(stored: bytes) -> str | bytes:
    """SQLite does not check its text. What is not UTF-8 goes on as bytes, so that only its row is set aside."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def _type(declared: sa.types.TypeEngine[Any]) -> SqlType:
    kind = next((kind for types, kind in _KINDS if isinstance(declared, types)), None)
    if kind is None and isinstance(declared, sa.Numeric):
        return decimal_column("", "", declared.precision, declared.scale or 0).type or TEXT
    return SqlType(
        Kind.INSTANT if getattr(declared, "timezone", False) and kind is Kind.TIMESTAMP else kind or Kind.TEXT
    )
