"""A column that a view or a policy uses cannot change, so these are dropped, and made again as they were."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from marq_assets.project.names import TableName
from marq_assets.warehouse.access import RULE_PREFIX
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.errors import WarehouseError
from marq_assets.warehouse.syntax import relation

OPTIONS = "coalesce('with (' || array_to_string(c.reloptions, ', ') || ')', '')"
_GRANTEE = "case when a.grantee = 0 then 'public' else cast(cast(a.grantee as regrole) as text) end"
_GRANT_OPTION = "case when a.is_grantable then ' with grant option' end"

_VIEWS = f"""
with recursive dependent (oid, depth) as (
    select cast(to_regclass({{name}}) as oid), 0
    union
    select r.ev_class, dependent.depth + 1 from dependent
    join pg_depend d on d.refobjid = dependent.oid and d.classid = cast('pg_rewrite' as regclass)
    join pg_rewrite r on r.oid = d.objid and r.ev_class <> dependent.oid
    left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
    where dependent.depth > 0 or {{uses}}
)
select c.oid, cast(cast(c.oid as regclass) as text), {OPTIONS}, pg_get_viewdef(c.oid)
from dependent join pg_class c on c.oid = dependent.oid and c.relkind = 'v'
group by c.oid, c.reloptions order by max(dependent.depth)
"""
# Each statement, after the column that it needs. The owner changes last, while marq may still do the rest.
_SETTINGS = f"""
with v as (select c.*, cast(c.oid as regclass) as name from pg_class c where c.oid = {{oid}}),
t as (select v.name, t.* from v join pg_attribute t on t.attrelid = v.oid)
select 1, null, format('grant %s on %s to %s%s', a.privilege_type, name, {_GRANTEE}, {_GRANT_OPTION})
from v, aclexplode(v.relacl) a
union all
select 1, attname, format('grant %s (%I) on %s to %s%s', a.privilege_type, attname, name, {_GRANTEE}, {_GRANT_OPTION})
from t, aclexplode(t.attacl) a
union all
select 1, null, format('comment on view %s is %L', name, obj_description(v.oid, 'pg_class')) from v
union all
select 1, attname, format('comment on column %s.%I is %L', name, attname, col_description(attrelid, attnum))
from t where col_description(attrelid, attnum) is not null
union all
select 1, attname, format('alter view %s alter %I set default %s', name, attname, pg_get_expr(adbin, adrelid))
from t join pg_attrdef on adrelid = attrelid and adnum = attnum
union all
select 1, null, pg_get_triggerdef(g.oid) from v join pg_trigger g on g.tgrelid = v.oid
union all
select 1, null, pg_get_ruledef(r.oid) from v join pg_rewrite r on r.ev_class = v.oid and r.rulename <> '_RETURN'
union all
select 2, null, format('alter view %s owner to %s', name, cast(relowner as regrole)) from v
order by 1
"""
_DEFAULT_GRANTS = f"""
select distinct {_GRANTEE} from pg_class c, aclexplode(c.relacl) a
where c.oid = to_regclass({{name}}) and a.grantee <> c.relowner
"""
_POLICIES = """
select distinct p.polname, format('%I on %s', p.polname, cast(p.polrelid as regclass)),
    format('as %s for %s to %s', i.permissive, i.cmd, (
        select string_agg(case when r = 'public' then 'public' else quote_ident(r) end, ', ') from unnest(i.roles) r))
    || coalesce(' using (' || i.qual || ')', '') || coalesce(' with check (' || i.with_check || ')', '')
from pg_policy p
join pg_policies i on i.policyname = p.polname and to_regclass(format('%I.%I', i.schemaname, i.tablename)) = p.polrelid
join pg_depend d on d.classid = cast('pg_policy' as regclass) and d.objid = p.oid
left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
where (d.refobjid = to_regclass({name}) and {uses}) or d.refobjid = any(cast(array[{views}] as oid[]))
"""


@contextmanager
def dependents_aside(
    warehouse: Warehouse, name: TableName, columns: Collection[str] | None = None, *, query: str = ""
) -> Iterator[None]:
    """Those that use some columns of a table; or a view itself, which comes back as `query`, and all that use it."""
    text = warehouse.sql.text
    uses = "true" if columns is None else f"a.attname in ({', '.join(map(text, columns))})"
    named = {"name": text(relation(name)), "uses": uses}
    views = warehouse.rows(_VIEWS.format(**named))
    settings = {oid: warehouse.rows(_SETTINGS.format(oid=oid)) for oid, *_ in views}
    policies = warehouse.rows(_POLICIES.format(**named, views=", ".join(map(str, settings))))
    for _, policy, _ in policies:
        warehouse.execute(f"drop policy {policy}")
    for _, view, *_ in reversed(views):
        warehouse.execute(f"drop view {view}")
    yield
    for place, (oid, view, options, definition) in enumerate(views):
        _make(warehouse, f"view {view}", f"{options} as {query if query and not place else definition}")
        for (grantee,) in warehouse.rows(_DEFAULT_GRANTS.format(name=text(view))):
            warehouse.execute(f"revoke all on {view} from {grantee}")
        held = {None, *(column.name for column in warehouse.describe(f"select * from {view}"))}
        warehouse.execute("; ".join(statement for _, column, statement in settings[oid] if column in held))
    for own_name, policy, definition in policies:
        if not own_name.startswith(RULE_PREFIX):  # marq makes its own for the new types. Until then no row shows
            _make(warehouse, f"policy {policy}", definition)


def _make(warehouse: Warehouse, what: str, definition: str) -> None:
    try:
        warehouse.execute(f"create {what} {definition}")
    except WarehouseError as error:
        raise WarehouseError(f"The {what} would break: change or drop it first. {error}.") from None
