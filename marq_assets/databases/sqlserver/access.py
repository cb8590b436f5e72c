"""Permissions and row security in SQL Server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from marq_assets.project.names import WORK_SCHEMA, TableName
from marq_assets.warehouse.access import RULE_PREFIX, Access, RowRule
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import quoted, relation

if TYPE_CHECKING:
    from marq_assets.databases.sqlserver.warehouse import SqlServerWarehouse  # noqa: F401


_READERS = """
    select user_name(grantee_principal_id) from sys.database_permissions
    where class = 1 and major_id = {table} and minor_id = 0 and permission_name = N'SELECT' and state in ('G', 'W')"""
_PREDICATES = """
    select schema_name(p.schema_id), p.name, p.is_enabled, d.predicate_type_desc, d.predicate_definition,
        d.operation_desc
    from sys.security_predicates as d join sys.security_policies as p on p.object_id = d.object_id
    where d.target_object_id = {table}"""
_RULES_READING = f"""
    select distinct p.name, object_definition(r.referencing_id), d.predicate_definition,
        object_schema_name(d.target_object_id), object_name(d.target_object_id)
    from sys.sql_expression_dependencies as r
    join sys.security_policies as p on p.name = concat(object_name(r.referencing_id), N'_policy')
    join sys.security_predicates as d on d.object_id = p.object_id
    where r.referenced_id = {{table}} and left(p.name, {len(RULE_PREFIX)}) = N'{RULE_PREFIX}'"""
_POLICY = "_policy"  # after its function's name, since the two share a schema


class SqlServerAccess(Access["SqlServerWarehouse"]):
    def grantee(self, reader: str) -> str | None:
        named = f"select name from sys.database_principals where lower(name) = {self.sql.text(reader.lower())}"
        return next((name for (name,) in self.warehouse.run(named)), None)

    def readers(self, name: TableName) -> set[str]:
        return {reader for (reader,) in self.warehouse.run(_READERS.format(table=self._id(name)))}

    def protect(self, name: TableName, rule: RowRule | None) -> bool:
        held = self.warehouse.run(_PREDICATES.format(table=self._id(name)))
        own = {policy: bool(is_on) for _, policy, is_on, *_ in held if policy.startswith(RULE_PREFIX)}
        if own == ({rule.function.table + _POLICY: True} if rule else {}):
            return False
        for policy in own:
            self._drop_rule(policy)
        if rule:
            if self.warehouse.catalogue.kind_of(rule.table) == "view":
                raise WarehouseError(f'A policy cannot read a view. Give {rule.table} kind = "table".')
            self._define(rule, "with schemabinding ")
            self._create_policy(rule.function.table + _POLICY, self._call(rule, ""), name)
        return True

    def visible(self, rule: RowRule) -> str:
        self._define(rule)
        return f"exists (select 1 from {self._call(rule, 't')} as sys_rule)"

    def view_text(self, name: TableName) -> str:
        return str(self.warehouse.run(f"select object_definition({self._id(name)})")[0][0])

    @contextmanager
    def policies_aside(self, name: TableName) -> Iterator[None]:
        """A policy holds fast the columns of the table that it filters, and of the access table."""
        run = self.warehouse.run
        rules = run(_RULES_READING.format(table=self._id(name)))
        for policy, *_ in rules:
            self._drop_rule(policy)
        restore = []
        for schema, policy, _, kind, call, operation in run(_PREDICATES.format(table=self._id(name))):
            alter, on = f"alter security policy {quoted(schema)}.{quoted(policy)}", f"on {relation(name)}"
            run(f"{alter} drop {kind} predicate {on} {operation or ''}")
            restore.append(f"{alter} add {kind} predicate {call[1:-1]} {on} {operation or ''}")
        yield
        for statement in restore:
            run(statement)
        for policy, function, call, *target in rules:
            run(function)
            self._create_policy(policy, call[1:-1], TableName(*target))  # the catalogue puts it in parentheses

    def _define(self, rule: RowRule, binding: str = "") -> None:
        """Bound to its schema, a policy's function needs no rights of the reader's. A policy binds marq too."""
        sql, login = self.sql, f"lower({quoted(rule.login, 't')})"
        self.warehouse.catalogue.create_schema(rule.function.schema)
        if self.warehouse.run(f"select {self._id(rule.function)}")[0][0] is None:
            takes = ", ".join(f"@on_{place} {sql.type(type_)}" for place, type_ in enumerate(rule.types))
            pairs = enumerate(zip(rule.given, rule.types, strict=True))
            same = " and ".join(f"{sql.cast(quoted(c.name, 't'), type_)} = @on_{n}" for n, (c, type_) in pairs)
            self.warehouse.run(
                f"create function {relation(rule.function)} ({takes}) returns table {binding}as return "
                f"select 1 as allowed where user_name() = {sql.text(rule.exempt)} or exists (select 1 "
                f"from {relation(rule.table)} as t where {login} in (lower(suser_sname()), lower(user_name())) "
                f"and {same} and {rule.live})"
            )

    def _call(self, rule: RowRule, alias: str) -> str:
        return f"{relation(rule.function)}({', '.join(quoted(column.name, alias) for column in rule.on)})"

    def _create_policy(self, policy: str, call: str, name: TableName) -> None:
        self.warehouse.run(
            f"create security policy {relation(TableName(WORK_SCHEMA, policy))} "
            f"add filter predicate {call} on {relation(name)} with (state = on)"
        )

    def _drop_rule(self, policy: str) -> None:
        self.warehouse.run(f"drop security policy {relation(TableName(WORK_SCHEMA, policy))}")
        self.warehouse.run(f"drop function {relation(TableName(WORK_SCHEMA, policy.removesuffix(_POLICY)))}")

    def _id(self, name: TableName) -> str:
        return f"object_id({self.sql.text(relation(name))})"

    def readers_wait(self) -> str:
        return "" if self.warehouse.readers_see_snapshots else "alter database current set read_committed_snapshot on;"

    def lacking(self, schemas: Sequence[str]) -> list[str]:
        return self._granting(self._needed(schemas))

    def _needed(self, schemas: Sequence[str]) -> Iterator[str]:
        warehouse = self.warehouse
        present = {name.lower() for (name,) in warehouse.rows("select name from sys.schemas")}
        for right in ("create table", "create view", *(() if present >= set(schemas) else ("create schema",))):
            if not warehouse.value(f"select has_perms_by_name(quotename(db_name()), 'database', '{right}')"):
                yield f"grant {right}"
        for name in (name for name in schemas if name in present):
            for right in ("alter", "select", "insert", "update", "delete"):
                if not warehouse.value(f"select has_perms_by_name({warehouse.sql.text(name)}, 'schema', '{right}')"):
                    yield f"grant {right} on schema::{quoted(name)}"
