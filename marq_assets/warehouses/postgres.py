"""PostgreSQL as the warehouse."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

import polars as pl
import psycopg
from sqlalchemy import URL

from marq_assets.project.names import TableName
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.warehouses.base import Result, Warehouse, WarehouseError, type_named
from marq_assets.warehouses.syntax import Syntax, quoted, relation

_LONGEST_NAME = 63
_TYPES = {Kind.TEXT: "text", Kind.DOUBLE: "double precision", Kind.BINARY: "bytea"}
_ANY_VALUE = {"varchar": "''", "calendar": "'2000-01-01'", "timestamptz": "'2000-01-01'", "time": "'00:00'"}
_SESSION = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "client_encoding": "UTF8",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",  # locks keep inputs still, and are taken first
    "work_mem": "64MB",
    "jit": "off",  # compiling a comparison of every column takes longer than running it
}
_DEPENDENT_VIEWS = """
with recursive dependent (oid, depth) as (
    select cast(to_regclass({name}) as oid), 0
    union
    select r.ev_class, dependent.depth + 1 from dependent
    join pg_depend d on d.refobjid = dependent.oid and d.classid = cast('pg_rewrite' as regclass)
    join pg_rewrite r on r.oid = d.objid and r.ev_class <> dependent.oid
    left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
    where dependent.depth > 0 or {uses}
)
select cast(cast(c.oid as regclass) as text), pg_get_viewdef(c.oid), array_to_string(c.reloptions, ', '), array(
    select format('grant %s on %s to %s%s', a.privilege_type, cast(c.oid as regclass),
        case when a.grantee = 0 then 'public' else cast(cast(a.grantee as regrole) as text) end,
        case when a.is_grantable then ' with grant option' end)
    from aclexplode(c.relacl) a
) || format('comment on view %s is %L', cast(c.oid as regclass), obj_description(c.oid)) || array(
    select format('grant %s (%I) on %s to %s%s', a.privilege_type, t.attname, cast(c.oid as regclass),
        case when a.grantee = 0 then 'public' else cast(cast(a.grantee as regrole) as text) end,
        case when a.is_grantable then ' with grant option' end)
    from pg_attribute t, aclexplode(t.attacl) a where t.attrelid = c.oid
) || format('alter view %s owner to %s', cast(c.oid as regclass), cast(c.relowner as regrole))
from dependent join pg_class c on c.oid = dependent.oid and c.relkind = 'v'
group by c.oid, c.reloptions, c.relacl, c.relowner order by max(dependent.depth)
"""


class PostgresSyntax(Syntax):
    dialect = "postgres"

    def type(self, type_: SqlType) -> str:
        return _TYPES.get(type_.kind) or str(type_)

    def definition(self, column: Column) -> str:
        if len(column.name.encode()) > _LONGEST_NAME:
            raise WarehouseError(f"PostgreSQL would cut the name `{column.name}` to 63 bytes. Shorten it with AS.")
        return super().definition(column) + _collation(column.type)

    def as_stored(self, value: str, type_: SqlType) -> str:
        return self.cast(value, type_) + _collation(type_)

    def exact(self, value: str, type_: SqlType) -> list[str]:
        return [f"cast({value} as text)" if type_.kind is Kind.NATIVE else value]  # json has no equality

    def same(self, left: str, right: str, type_: SqlType) -> str:
        return super().same(self.exact(left, type_)[0], self.exact(right, type_)[0], type_)

    def equal(self, left: str, right: str, type_: SqlType, *, nullable: bool, exact: bool) -> str:
        """A join on IS NOT DISTINCT FROM is a nested loop."""
        if not nullable:
            return f"{left} = {right}"
        if type_.kind is Kind.NATIVE:
            left, right, type_ = self.exact(left, type_)[0], self.exact(right, type_)[0], SqlType(Kind.TEXT)
        stand_in = _ANY_VALUE.get(type_.family, "'0'")
        return f"coalesce({left}, {stand_in}) = coalesce({right}, {stand_in}) and ({left} is null) = ({right} is null)"

    def json_object(self, columns: Sequence[Column], alias: str) -> str:
        values = ", ".join(quoted(column.name, alias) for column in columns)
        return f"(select cast(row_to_json(sys_key) as text) from (select {values}) as sys_key)"


class PostgresWarehouse(Warehouse):
    sql = PostgresSyntax()

    def __init__(self, url: URL, *, read_only: bool, on_wait: Callable[[str], None] | None) -> None:
        super().__init__(on_wait)
        options = {"connect_timeout": "20", "application_name": "marq", **url.query}
        options |= url.translate_connect_args(username="user", database="dbname")
        with _errors():
            self._connection = psycopg.connect(psycopg.conninfo.make_conninfo(**options), autocommit=True)  # type: ignore[arg-type]
        self._connection.prepare_threshold = None
        self.execute("; ".join(f"set {name} = '{value}'" for name, value in _SESSION.items()))
        self.user = self.value("select current_user")
        self._read_only = read_only

    def close(self) -> None:
        self._connection.close()

    def execute(self, statement: str) -> int:
        with _errors():
            return max(self._connection.execute(statement.encode()).rowcount, 0)

    @contextmanager
    def select(self, query: str) -> Iterator[Result]:
        # A cursor at the server streams, and takes nothing but one query. Its transaction nests in a load's.
        with _errors(), self._connection.transaction(), self._connection.cursor("marq_rows") as cursor:
            if self._read_only:
                self.execute("set transaction read only")
            cursor.itersize = 10_000
            cursor.execute(query.encode())
            yield Result([column.name for column in cursor.description or ()], iter(cursor))

    def rows(self, query: str) -> list[tuple[object, ...]]:
        with _errors():  # unlike a cursor, this may use parallel workers
            return self._connection.execute(query.encode()).fetchall()

    def load(self, table: str, columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> None:
        names = [column.name for column in columns]
        statement = f"copy {table} ({', '.join(map(quoted, names))}) from stdin (format csv)".encode()
        for batch in batches:
            text = io.BytesIO()
            spelled = pl.DataFrame([_spelled(batch[name]) for name in names])
            spelled.write_csv(text, include_header=False, quote_style="non_numeric")
            with _errors(), self._connection.cursor().copy(statement) as copy:
                copy.write(text.getbuffer())

    def misfit(self, columns: Sequence[Column]) -> pl.Expr | None:
        reasons = [
            pl.when(pl.nth(place).str.contains("\0", literal=True)).then(
                pl.lit(f"`{column.name}` holds a NUL character, which PostgreSQL cannot store")
            )
            for place, column in enumerate(columns)
            if column.type.kind is Kind.TEXT
        ]
        return pl.coalesce(reasons) if reasons else None

    def describe(self, query: str, ctes: str = "") -> list[Column]:
        with _errors():
            result = self._connection.execute(f"select * from ({query}) as q limit 0".encode()).pgresult
        assert result
        places = range(result.nfields)
        spellings = self.rows(
            f"select {', '.join(f'format_type({result.ftype(i)}, {result.fmod(i)})' for i in places)}"
        )
        return [Column((result.fname(i) or b"").decode(), _type(str(spellings[0][i]))) for i in places]

    def kind_of(self, name: TableName) -> Literal["table", "view"] | None:
        """The standard catalogue hides tables on which the user has no privilege."""
        found = self.rows(
            "select c.relkind from pg_class c join pg_namespace n on n.oid = c.relnamespace "
            f"where n.nspname = {self.sql.text(name.schema)} and c.relname = {self.sql.text(name.table)}"
        )
        return None if not found else "view" if found[0][0] == "v" else "table"

    def stored_otherwise(self, name: TableName) -> set[str]:
        """Text with a limit, with padding, or in a collation that may ignore case."""
        found = self.rows(
            "select a.attname from pg_attribute a join pg_type t on t.oid = a.atttypid and t.typcategory = 'S' "
            f"where a.attrelid = to_regclass({self.sql.text(relation(name))}) and (t.typname <> 'text' "
            "or a.attcollation not in (select oid from pg_collation where collname = 'C'))"
        )
        return {str(column).lower() for (column,) in found}

    def index_names(self, name: TableName) -> list[str]:
        place = f"schemaname = {self.sql.text(name.schema)} and tablename = {self.sql.text(name.table)}"
        return [str(index) for (index,) in self.rows(f"select indexname from pg_indexes where {place}")]

    def create_schema(self, schema: str) -> None:
        """Made on a connection's own, two loads would race for it, or wait on each other's transaction."""
        if not self.rows(f"select 1 from pg_namespace where nspname = {self.sql.text(schema)}"):
            info = self._connection.info
            with (
                _errors(),
                psycopg.connect(info.dsn, password=info.password, autocommit=True) as other,
                suppress(psycopg.errors.UniqueViolation, psycopg.errors.DuplicateSchema),
            ):
                other.execute(f"create schema {quoted(schema)}".encode())

    def create_view(self, name: TableName, query: str, ctes: str = "") -> None:
        if self.kind_of(name) and self.describe(query)[: len(held := self.columns(name))] != held:
            with self._views_aside(name, first=query):  # a view may be replaced only by one with more columns
                return
        super().create_view(name, query)

    @contextmanager
    def altering(self, name: TableName, columns: Collection[str]) -> Iterator[None]:
        with self._views_aside(name, uses=f"a.attname in ({', '.join(map(self.sql.text, columns))})"):
            yield

    @contextmanager
    def _views_aside(self, name: TableName, first: str = "", uses: str = "true") -> Iterator[None]:
        """A column that a view uses cannot change, so views are dropped and made again, with their grants."""
        views = self.rows(_DEPENDENT_VIEWS.format(name=self.sql.text(relation(name)), uses=uses))
        for view, *_ in reversed(views):
            self.execute(f"drop view {view}")
        yield
        for place, (view, definition, options, grants) in enumerate(views):
            assert isinstance(grants, list)
            query = first if first and not place else definition
            try:
                self.execute(f"create view {view} {f'with ({options})' if options else ''} as {query}")
            except WarehouseError as error:
                raise WarehouseError(f"The view {view} would break: change or drop it first. {error}.") from None
            self.execute("; ".join(grants))

    def retype_column(self, name: TableName, column: Column, *, empty: bool = False) -> None:
        values = self.sql.cast("null" if empty else quoted(column.name), column.type)
        type_ = self.sql.definition(column).removeprefix(quoted(column.name))
        self.execute(f"alter table {relation(name)} alter {quoted(column.name)} type {type_} using {values}")

    def drop_default(self, name: TableName, column: str) -> None:
        self.execute(f"alter table {relation(name)} alter {quoted(column)} drop default")

    def refresh_statistics(self, table: str) -> None:
        self.execute(f"analyze {table}")

    def _lock(self, name: TableName, *, shared: bool, wait: bool) -> bool:
        return self._advisory("pg_advisory_lock" if wait else "pg_try_advisory_lock", name, shared) is not False

    def _unlock(self, name: TableName, *, shared: bool) -> None:
        self._advisory("pg_advisory_unlock", name, shared)

    def _advisory(self, function: str, name: TableName, shared: bool) -> object:
        number = f"hashtextextended({self.sql.text(f'marq {name}')}, 0)"
        return self.value(f"select {function}{'_shared' * shared}({number})")


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        said = filter(None, (error.diag.message_primary or str(error).strip(), error.diag.message_detail))
        raise WarehouseError(f"The warehouse says: {'. '.join(said)}") from None


def _collation(type_: SqlType) -> str:
    return ' collate "C"' if type_.kind is Kind.TEXT else ""


def _type(spelling: str) -> SqlType:
    if spelling.endswith("[]") or spelling.startswith("bit"):
        return SqlType.native(spelling)
    return SqlType(Kind.DECIMAL) if spelling == "numeric" else type_named(spelling, "postgres")


def _spelled(values: pl.Series) -> pl.Series:
    return ("\\x" + values.bin.encode("hex")).alias(values.name) if values.dtype == pl.Binary else values
