"""Privileges and row security in PostgreSQL."""

from collections.abc import Iterator, Sequence

from marq_assets.project.names import WORK_SCHEMA, TableName
from marq_assets.warehouse.access import RULE_PREFIX, Access, RowRule
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import quoted, relation

_READERS = """
select case when a.grantee = 0 then 'public' else pg_get_userbyid(a.grantee) end
from pg_class c, aclexplode(c.relacl) a where c.oid = {table} and a.privilege_type = 'SELECT'"""
_UNUSED_RULES = f"""
select cast(cast(p.oid as regprocedure) as text) from pg_proc p join pg_namespace n on n.oid = p.pronamespace
where n.nspname = '{WORK_SCHEMA}' and starts_with(p.proname, '{RULE_PREFIX}') and pg_has_role(p.proowner, 'usage')
and not exists (select 1 from pg_depend d where d.refobjid = p.oid)"""


class PostgresAccess(Access[Warehouse]):
    views_pass_policies = True

    def grantee(self, reader: str) -> str | None:
        roles = {"public", *(role for (role,) in self.warehouse.rows("select rolname from pg_roles"))}
        return next((name for name in (reader, reader.lower()) if name in roles), None)

    def readers(self, name: TableName) -> set[str]:
        return {reader for (reader,) in self.warehouse.rows(_READERS.format(table=self._oid(name)))}

    def grant(self, name: TableName, reader: str) -> None:
        self._take_turn()
        text = self.sql.text
        if not self.warehouse.value(f"select has_schema_privilege({text(reader)}, {text(name.schema)}, 'usage')"):
            self.warehouse.execute(f"grant usage on schema {quoted(name.schema)} to {quoted(reader)}")
        super().grant(name, reader)

    def protect(self, name: TableName, rule: RowRule | None) -> bool:
        warehouse, table = self.warehouse, relation(name)
        held = {p for (p,) in warehouse.rows(f"select polname from pg_policy where polrelid = {self._oid(name)}")}
        own, wanted = {p for p in held if p.startswith(RULE_PREFIX)}, {rule.function.table} if rule else set()
        is_on = warehouse.value(f"select relrowsecurity from pg_class where oid = {self._oid(name)}")
        if own == wanted and (is_on or not rule):
            return False
        for policy in own:
            warehouse.execute(f"drop policy {policy} on {table}")
        if rule:
            visible = self._visible(rule, "")
            warehouse.execute(f"create policy {rule.function.table} on {table} for select using ({visible})")
        if rule or held == own:
            warehouse.execute(f"alter table {table} {'enable' if rule else 'disable'} row level security")
        self._take_turn()
        for (function,) in warehouse.rows(_UNUSED_RULES):
            warehouse.execute(f"drop function {function}")
        return True

    def visible(self, rule: RowRule) -> str:
        return self._visible(rule, "t")

    def view_text(self, name: TableName) -> str:
        return str(self.warehouse.value(f"select pg_get_viewdef({self._oid(name)})"))

    def seal_view(self, name: TableName) -> None:
        self.warehouse.execute(f"alter view {relation(name)} set (security_barrier = true)")

    def _visible(self, rule: RowRule, alias: str) -> str:
        self._define(rule)
        values = (self.sql.cast(quoted(c.name, alias), type_) for c, type_ in zip(rule.on, rule.types, strict=True))
        is_marq = f"(select pg_has_role(current_user, {self.sql.text(rule.exempt)}, 'usage'))"
        return f"({is_marq} or ({', '.join(values)}) in (select * from {relation(rule.function)}(current_user)))"

    def _define(self, rule: RowRule) -> None:
        """The function reads with marq's rights, so readers need none on the access table."""
        warehouse, sql, function = self.warehouse, self.sql, f"{relation(rule.function)}(name)"
        warehouse.catalogue.create_schema(rule.function.schema)
        self._take_turn()
        if warehouse.value(f"select to_regprocedure({sql.text(function)}) is null"):
            values = (sql.cast(quoted(c.name, "t"), type_) for c, type_ in zip(rule.given, rule.types, strict=True))
            body = (
                f"select {', '.join(values)} from {relation(rule.table)} as t "
                f'where cast({quoted(rule.login, "t")} as text) = cast($1 as text) collate "C" and {rule.live}'
            )
            gives = ", ".join(f"on_{place} {sql.type(type_)}" for place, type_ in enumerate(rule.types))
            warehouse.execute(
                f"create function {function} returns table ({gives}) language sql stable parallel safe "
                f"security definer set search_path = pg_catalog, pg_temp as {sql.text(body)}; "
                f"grant execute on function {function} to public"
            )

    def _take_turn(self) -> None:
        """Two transactions that change one row of the catalogue fail, rather than wait."""
        self.warehouse.rows("select pg_advisory_xact_lock(hashtext('marq access'))")

    def _oid(self, name: TableName) -> str:
        return f"to_regclass({self.sql.text(relation(name))})"

    def lacking(self, schemas: Sequence[str]) -> list[str]:
        return self._granting(self._needed(schemas))

    def _needed(self, schemas: Sequence[str]) -> Iterator[str]:
        warehouse = self.warehouse
        database = warehouse.value("select current_database()")
        held: dict[str, bool] = dict(
            warehouse.rows(
                "select nspname, has_schema_privilege(oid, 'usage') and has_schema_privilege(oid, 'create') "
                "from pg_namespace"
            )
        )
        for right in ("temporary",) if held.keys() >= set(schemas) else ("create", "temporary"):
            if not warehouse.value(f"select has_database_privilege(current_database(), '{right}')"):
                yield f"grant {right} on database {quoted(database)}"
        yield from (f"grant usage, create on schema {quoted(name)}" for name in schemas if not held.get(name, True))
