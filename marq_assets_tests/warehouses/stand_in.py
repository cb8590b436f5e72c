"""In the place of a pyodbc connection to SQL Server: it checks each batch as T-SQL, then runs it on PostgreSQL.

Text pads in comparisons, nvarchar(n) counts UTF-16 units, and indexes limit keys and hold their columns fast, as
SQL Server documents. The types of expressions, the plans and the row locks stay PostgreSQL's.
"""

import re
from collections import namedtuple
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pyodbc
from psycopg.sql import quote

from marq_assets_tests.dialects.engines import ImitatedSqlServer
from marq_assets_tests.scriptdom import parse_errors
from marq_assets_tests.warehouses.tsql_rules import broken_rules

URL = "mssql+pyodbc://marq:s3cret-word@stand-in.invalid/dw?driver=ODBC+Driver+18+for+SQL+Server"
AS_WRITTEN = "/* a test's own SQL, for PostgreSQL */"
Described = namedtuple(
    "Described",
    "name system_type_name precision scale collation_name user_type_name source_schema source_table",
    defaults=[None, None],
)

_QUOTED = re.compile(r"""\bN?'(?:[^']|'')*'|'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_COUNTED = "\n;select rowcount_big()"
_NAME = r'"(?:[^"]|"")*"'
_TABLE = rf"{_NAME}\.{_NAME}"
_SPELLINGS = (
    (r"\bopenjson\(\?\) with ", "json_to_recordset(cast(? as json)) as sys_rows "),
    (r"\bconvert\(varbinary\(max\), (\w+), 2\)", r"decode(\1, 'hex')"),
    (r"(?<![\w'])(\x01\d+\x02) collate \w+", r"\1::text collate \x03"),
    (r"\bcollate \w+_BIN2", "collate \x03"),
    (r"\bconvert\(n?varchar\(\w+\), ", "convert_("),
    (r"\bsubstring\(", "SUBSTRING("),
    (r"\bpower\(2, ", "(1 << "),
    (r"\bnvarchar\(max\)", "bpchar"),
    (r"\bnvarchar\((\d+)\)", r"public.nvarchar_\1"),
    (r"\bvarbinary\(\w+\)", "bytea"),
    (r"\b0x([0-9a-f]*)\b", r"decode('\1', 'hex')"),
    (r"\bdatetime2\b", "timestamp"),
    (r"\bdatetimeoffset\b", "timestamptz"),
    (r"\bmoney\b", "money_"),
    (r"\bbit\b", "boolean"),
    (r"\bcount_big\(", "count("),
    (r"\bdatepart\(", "DATEPART("),
    (r"^select top \((\d+)\) (.*)", r"select \2 limit \1"),
    (r"^(.*)select \* into #(\w+) ", r"create temporary table \2 as \1select * "),
    (r"^create table #", "create temporary table "),
    (r"^delete t from", "delete from"),
    (r"^update t (set .*?) from (\S+ as t) cross join", r"update \2 \1 from"),
    (r"^update t (set .*?) from (\S+ as t)", r"update \2 \1"),
    (r"^update statistics", "analyze"),
    (r"^if @@trancount > 0 ", ""),
    (r"\bas with ", "as with recursive "),
    (r"^with ", "with recursive "),
    (r"\bnonclustered | with \(data_compression = \w+\) on \S+$", " "),
    (r"#", ""),
)
_TYPES = {"boolean": "bit", "integer": "int", "double precision": "float", "bytea": "varbinary(max)"}
_TYPES |= {"time": "time(6)", "timestamp": "datetime2(6)", "timestamp with time zone": "datetimeoffset(6)"}
_TYPES |= dict.fromkeys(("text", "bpchar", "character"), "nvarchar(max)") | {"numeric": "decimal(38,10)"}
_TYPES |= {"money_": "money"}
_ERRORS = {"40P01": ("40001", 1205), "42P01": ("42S02", 208), "42703": ("42S22", 207)}
_passed = set()
odbc_connect = pyodbc.connect


class Server:
    """One database. `batches` are those that passed the checks, and `faults` those that did not."""

    def __init__(self, url):
        self.url, self.batches, self.faults, self._lengths = url, [], [], set()
        self.connection_class = Connection
        self.ignores_case = False  # of names, as a source's tests need
        self.elsewhere = None  # a word by which a query is known to reach a database that allows no snapshot

    @staticmethod
    def prepare(url):
        with ImitatedSqlServer(url).connection as connection:
            connection.execute("drop schema x cascade")
            connection.execute(Path(__file__).with_suffix(".sql").read_bytes())

    def connect(self, *_, **__):
        return self.connection_class(self)

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def check(self, batch):
        shape = re.sub(r"\d+", "0", batch)
        if shape not in _passed:
            faults = parse_errors(batch)
            if not faults and re.match(r"(?i)select|with|insert|update t|delete|create or alter", batch):
                faults = list(broken_rules(batch))
            if faults:
                self.faults.append((faults, batch))
                raise pyodbc.ProgrammingError("42000", " ".join(faults))
            _passed.add(shape)
        self.batches.append(batch)

    def translated(self, batch):
        """Quoted text is put aside meanwhile, so that no rule touches it."""
        quoted = []

        def aside(found):
            quoted.append(_literal(found[0].removeprefix("N")) if found[0][0] != '"' else found[0])
            return f"\x01{len(quoted) - 1}\x02" if found[0][0] != '"' else f'"q{len(quoted) - 1}"'

        sql = _QUOTED.sub(aside, batch.replace("N'[', N'[[]'", "\x04"))
        sql = re.sub(r"\[(\w+)]", lambda found: aside([f'"{found[1]}"']), sql)
        quoted = [text.lower() if self.ignores_case and text[0] == '"' else text for text in quoted]
        for length in set(re.findall(r"(?i)nvarchar\((\d+)\)", sql)) - self._lengths:
            with suppress(psycopg.errors.DuplicateObject, psycopg.errors.UniqueViolation):
                self.sql(f"create domain nvarchar_{length} as bpchar check (units(value) <= {length})")
            self._lengths.add(length)
        for pattern, replacement in _SPELLINGS:
            sql = re.sub(pattern, replacement.replace(r"\x03", "\x03"), sql, flags=re.I | re.S)
        sql = re.sub(r"\x01(\d+)\x02", r"'q\1'", sql).replace("\x03", '"C"').replace("\x04", "'[', '[[]'")
        sql = _IMITATION.translated(sql)
        return re.sub(r"""(['"])q(\d+)\1""", lambda found: quoted[int(found[2])], sql)


_IMITATION = object.__new__(ImitatedSqlServer)  # for its spellings alone


def _literal(text):
    return re.sub(r"\\\r?\n", "", text)  # in T-SQL, a backslash continues a line


class Connection:
    in_snapshot = False

    def __init__(self, server):
        self.server = server
        self.link = self._open()
        self.link.execute("set TimeZone = 'UTC'; set jit = off")

    def _open(self):
        return psycopg.connect(self.server.url, autocommit=True, prepare_threshold=None)

    def add_output_converter(self, *_):
        pass  # psycopg reads instants itself

    def close(self):
        self.link.close()

    def getinfo(self, _):
        return "stand-in"

    def cursor(self):
        return _Cursor(self)

    def send(self, statement, text):
        return self.link.execute(statement.replace("%", "%%").replace("?", "%s"), [text])

    def execute(self, batch, *texts):
        statement = batch.removesuffix(_COUNTED)
        with _as_odbc_errors():
            if statement.startswith(AS_WRITTEN):
                cursor = self.link.execute(statement)
            else:
                self.server.check(batch)
                if "openjson(?)" in statement:
                    cursor = self.send(self.server.translated(statement), *texts)
                else:
                    for text in texts:
                        statement = statement.replace("?", quote(text), 1)
                    batch = statement if texts else batch
                    cursor = self._special(statement) or self._run(statement)
            if statement != batch:
                return _Results([(max(cursor.rowcount, 0),)])
            if isinstance(cursor, _Results):
                return cursor
            return _Results(cursor.fetchall(), cursor.description) if cursor.description else _Results([], None)

    def _run(self, statement):
        if self.in_snapshot and self.server.elsewhere and self.server.elsewhere in statement:
            raise pyodbc.Error("42000", "Snapshot isolation is not allowed in this database. (3952) (SQLExecDirectW)")
        return self.link.execute(self.server.translated(statement))

    def _special(self, statement):
        """What has no spelling in PostgreSQL."""
        for pattern, answer in {
            r"set transaction isolation level snapshot; begin transaction": self._begin_snapshot,
            r"if @@trancount > 0 rollback; set transaction isolation level read committed": self._end_snapshot,
            r"set .*|alter index .*": lambda: None,
            r"exec sys.sp_describe_first_result_set N'(.*)'(?:, null, 1)?": self._describe,
            r"(?:create|drop) function .*|alter security policy .*": lambda: None,
            rf'create security policy \S+\."(\w+)" add filter predicate (.*) on ({_TABLE}) with .*': self._note_policy,
            r'drop security policy \S+\."(\w+)"': self._forget_policy,
            r".*sp_getapplock @Resource = N('.*?'), .*Mode = '(\w+)', @LockTimeout = (-1|0).*": self._lock,
            r"exec sys.sp_releaseapplock @Resource = N('.*?'), .*": self._unlock,
            rf"create or alter view ({_TABLE}) as (.*)": self._create_view,
            rf"(alter table ({_TABLE}) (?:alter|drop) column ({_NAME})(.*))": self._alter,
            rf'(alter table {_TABLE}) drop constraint "default of (\w+)"': self._drop_default,
            rf"(drop (?:table|view) ({_TABLE}))": self._drop,
            rf"exec sys.sp_rename N'({_TABLE})(?:\.({_NAME}))?', N'(.*)', '(?:OBJECT|COLUMN)'": self._rename,
            rf"alter schema ({_NAME}) transfer ({_TABLE})": self._transfer,
            rf'create clustered columnstore index "(\w+)" on ({_TABLE})': self._make_columnstore,
            rf"alter table ({_TABLE}) rebuild with \(data_compression = page\)": self._compress,
            rf'drop index "marq_columnstore" on ({_TABLE})': self._make_heap,
            rf"drop index ({_NAME}) on ({_NAME})\..*": lambda index, schema: self._run(f"drop index {schema}.{index}"),
            rf"(create index {_NAME} on ({_TABLE}) \((.*)\))": self._create_index,
        }.items():
            if found := re.fullmatch(pattern, statement, re.S):
                rows = answer(*found.groups())
                return _Results(rows) if isinstance(rows, list) else _Results([], None)
        return None

    def _begin_snapshot(self):
        self.link.execute("begin isolation level repeatable read")
        self.in_snapshot = True

    def _end_snapshot(self):
        self.link.execute("rollback")
        self.in_snapshot = False

    def _describe(self, query):
        query = _literal(query).replace("''", "'")
        self.server.check(query)
        self.link.execute(f"create temporary view described as {self.server.translated(query)}")
        found = self.link.execute(
            "select attname, format_type(atttypid, atttypmod), attcollation = (select oid from pg_collation "
            "where collname = 'C') from pg_attribute where attrelid = 'described'::regclass order by attnum"
        ).fetchall()
        self.link.execute("drop view described")
        return [_described(*row) for row in found]

    def _lock(self, name, mode, timeout):
        call = f"advisory_lock{'_shared' * (mode == 'Shared')}(hashtext({name}))"
        taken = self.link.execute(f"select pg_{'try_' * (timeout == '0')}{call}").fetchone()[0]
        return [(-1 if taken is False else 0,)]

    def _unlock(self, name):
        calls = f"pg_advisory_unlock(hashtext({name})) or pg_advisory_unlock_shared(hashtext({name}))"
        assert self.link.execute(f"select {calls}").fetchone()[0], f"{name} was not held"

    def _create_view(self, name, query):
        query = self.server.translated(query)
        self.link.execute(
            f"drop view if exists {name} cascade; create view {name} as {query}; "
            f"delete from sys.view_texts where name = {quote(name)}; "
            f"insert into sys.view_texts (name, query) values ({quote(name)}, {quote(query)}); call sys.restore_views()"
        )

    def _alter(self, statement, table, column, type_):
        used = f"object_id = object_id({quote(table)}) and quote_ident(name) = quote_ident({quote(column[1:-1])})"
        indexed = f"select from sys.index_columns join sys.columns using (object_id, column_id) where {used}"
        defaulted = (
            "sys.default_constraints as d (object_id, column_id, n) join sys.columns using (object_id, column_id)"
        )
        if self.link.execute(f"{indexed} union all select from {defaulted} where {used}").rowcount:
            raise pyodbc.ProgrammingError("42000", f"An object is dependent on column {column}. (5074)")
        if type_:
            statement = f"alter table {table} alter column {column} type {type_.removesuffix(' null')}"
            statement += f" using {column}::int" * (type_ == " int null")  # from bit or text
        self._drop(statement, table)

    def _rename(self, table, column, new):
        self.link.execute(f"delete from sys.view_texts where name = {quote(table)} and {column is None}")
        self.link.execute(f'alter table {table} rename {column or ""} to "{new}"')

    def _transfer(self, schema, table):
        """It drops the permissions."""
        holders = "select distinct user_name(grantee_principal_id) from sys.database_permissions where major_id ="
        for (holder,) in self.link.execute(f"{holders} object_id({quote(table)})").fetchall():
            self.link.execute(f'revoke all on {table} from "{holder}"')
        self.link.execute(f"alter table {table} set schema {schema}")

    def _storage(self, table):
        found = self.link.execute(f"select type from sys.storage where object_id = object_id({quote(table)})")
        return (found.fetchone() or [0])[0]

    def _make_heap(self, table):
        self.link.execute(f"delete from sys.storage where object_id = object_id({quote(table)})")

    def _make_columnstore(self, index, table):
        if self._storage(table):
            raise pyodbc.ProgrammingError("42000", "Cannot create more than one clustered index. (35372)")
        self._make_heap(table)
        self.link.execute(f"insert into sys.storage values (object_id({quote(table)}), '{index}', 5, 'COLUMNSTORE')")

    def _compress(self, table):
        if self._storage(table) == 5:
            raise pyodbc.ProgrammingError("42000", "This is not a valid compression for a columnstore. (10799)")
        self._make_heap(table)
        self.link.execute(f"insert into sys.storage values (object_id({quote(table)}), null, 0, 'PAGE')")

    def _note_policy(self, policy, call, table):
        number = f"hashtext('{policy}')"
        self.link.execute(
            f"insert into sys.security_policies values ({number}, schema_id('etl_work'), '{policy}', true); "
            f"insert into sys.security_predicates values ({number}, object_id({quote(table)}), 'FILTER', '({call})')"
        )

    def _forget_policy(self, policy):
        for table in ("policies", "predicates"):
            self.link.execute(f"delete from sys.security_{table} where object_id = hashtext('{policy}')")

    def _drop_default(self, altering, column):
        self.link.execute(f"{altering} alter {column} drop default")

    def _drop(self, statement, table):
        forget = f"delete from sys.view_texts where name = {quote(table)}"
        sql = self.server.translated(statement)
        self.link.execute(f"{forget}; call sys.drop_views_on({quote(table)}); {sql}; call sys.restore_views()")

    def _create_index(self, statement, table, columns):
        sizes = [
            re.findall(r"var\w+\((\w+)\)", c.system_type_name) for c in self._describe(f"select {columns} from {table}")
        ]
        if ["max"] in sizes or sum(2 * int(size[0]) for size in sizes if size) > 1700:
            raise pyodbc.ProgrammingError("42000", f"The key of the index is too long: {statement} (1919)")
        self._run(statement)


class OdbcConnection(Connection):
    """Through pyodbc and PostgreSQL's ODBC driver."""

    def _open(self):
        place = psycopg.conninfo.conninfo_to_dict(self.server.url)
        text = "Driver={{PostgreSQL Unicode}};Server={host};Port={port};Database={dbname};Uid={user};LFConversion=0"
        return odbc_connect(text.format(**place), autocommit=True)

    def send(self, statement, text):
        return self.link.execute(statement, text)


def _described(name, type_, is_binary):
    type_ = re.sub(r"^nvarchar_(\d+)", r"nvarchar(\1)", type_).replace("numeric(", "decimal(")
    type_ = re.sub(r"(time\w*)\(6\)", r"\1", type_).removesuffix(" without time zone")
    type_ = _TYPES.get(type_, type_).replace("character varying", "varchar").replace("character(", "char(")
    digits = [*map(int, re.findall(r"\d+", type_)), 0, 0]
    digits = [19, 4] if type_ == "money" else digits
    collation = "Latin1_General_100_BIN2" if is_binary else "SQL_Latin1_General_CP1_CI_AS"
    return Described(name, type_, digits[0], digits[1], collation if "char" in type_ else None, None)


class _Results(SimpleNamespace):
    def __init__(self, rows, description=(("",),)):
        super().__init__(rows=iter(rows), description=description, nextset=bool, close=bool, rowcount=0)

    def __iter__(self):
        return self.rows

    def fetchall(self):
        return list(self.rows)

    def fetchmany(self, count):
        return list(islice(self.rows, count))


class _Cursor(_Results):
    def __init__(self, connection):
        super().__init__([], None)
        self.connection, self.sizes = connection, []

    def setinputsizes(self, sizes):
        self.sizes = sizes

    def execute(self, batch, *texts):
        assert self.sizes == [(pyodbc.SQL_WVARCHAR, 0, 0)] * len(texts), "long text would go as ntext"
        vars(self).update(vars(self.connection.execute(batch, *texts)))


@contextmanager
def _as_odbc_errors():
    try:
        yield
    except psycopg.Error as error:
        state, number = _ERRORS.get(error.sqlstate, (error.sqlstate, 0))
        raise pyodbc.Error(state, f"{error} ({number}) (SQLExecDirectW)") from None
