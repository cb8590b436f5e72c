-- What the stand-in needs in PostgreSQL, beside the functions that the tests of dialects imitate.

-- nvarchar is bpchar, whose comparisons ignore blanks at the end. It must keep them when a function takes it as text.
update pg_cast set castfunc = 0, castmethod = 'b' where castsource = 'bpchar'::regtype and casttarget = 'text'::regtype;

create function units(a text) returns int language sql immutable
return length(a) + length(regexp_replace(a collate "C", '[^\U00010000-\U0010ffff]', '', 'g'));
create function datalength(a bytea) returns int language sql immutable return length(a);
create function switchoffset(a timestamptz, minutes int) returns timestamp language sql return a at time zone 'UTC';
create function switchoffset(a timestamptz, zone text) returns timestamp language sql return a at time zone 'UTC';
create function string_escape(a text, rules text) returns text language sql
return left(substr(to_json(a)::text, 2), -1);
create function convert_(a bytea, style int) returns text language sql return upper(encode(a, 'hex'));
create function convert_(a float8, style int) returns text language sql return a::text;
create function convert_(a time, style int) returns text language sql return to_char(a, 'HH24:MI:SS.US');
create function convert_(a timestamptz, style int) returns text language sql
return to_char(a, 'YYYY-MM-DD HH24:MI:SS.US TZH:TZM');

-- bit is boolean, which compares with numbers.
create function is_bit(a boolean, b int) returns boolean language sql immutable return a::int = b;
create function is_not_bit(a boolean, b int) returns boolean language sql immutable return a::int <> b;
create operator = (leftarg = boolean, rightarg = int, function = is_bit);
create function is_bit(a int, b boolean) returns boolean language sql immutable return a = b::int;
create operator = (leftarg = int, rightarg = boolean, function = is_bit);
create operator <> (leftarg = boolean, rightarg = int, function = is_not_bit);

-- The pieces of a row's hash. Text is hashed as UTF-8 here.
create function hashbytes(method text, a text) returns bytea language sql return sha256(convert_to(a, 'UTF8'));
create function substring_(a bytea, at bigint, n bigint) returns bytea language sql return substr(a, at::int, n::int);
create function bytes_as_bigint(a bytea) returns bigint language sql
return ('x' || lpad(encode(a, 'hex'), 16, '0'))::bit(64)::bigint;
create function bytes_as_int(a bytea) returns int language sql return bytes_as_bigint(a);
create cast (bytea as bigint) with function bytes_as_bigint;
create cast (bytea as int) with function bytes_as_int;

-- Text as its bytes. PostgreSQL holds no half of a surrogate pair, so U+E000 stands for one.
create function utf_16(a text) returns bytea language sql strict
return (select coalesce(string_agg(set_byte(set_byte('\x0000', 0, unit % 256), 1, unit / 256), '' order by at, half), '')
    from unnest(regexp_split_to_array(a, '')) with ordinality as c (letter, at), ascii(letter) as code,
        unnest(case when code > 65535 then array[55232 + code / 1024, 56320 + code % 1024]
            when code = 57344 then array[55296] else array[code] end) with ordinality as u (unit, half)
    where a <> '');
create cast (text as bytea) with function utf_16;
create cast (bpchar as bytea) with function utf_16(text);
create domain tinyint as smallint;
create domain money_ as numeric(19, 4);
create domain datetime as timestamp(3);
create domain uniqueidentifier as text;
create function convert_(a numeric, style int) returns text language sql return a::text;
create function serverproperty(name text) returns text language sql
return case name when 'ProductVersion' then '15.0.2000.5' else '3' end;
create function parsename(a text, part int) returns text language sql return split_part(a, '.', -part);
create function schema_name() returns text language sql return current_schema();

create function object_id(name text, kind text default null) returns bigint language sql
return (select c.oid::bigint from pg_class as c join pg_namespace as n on n.oid = c.relnamespace
    where relname = (parse_ident(name))[2] and nspname = (parse_ident(name))[1]
    and coalesce(kind = case relkind when 'r' then 'U' when 'v' then 'V' else '' end, true));
create function schema_id(name text) returns bigint language sql
return (select oid::bigint from pg_namespace where nspname = name);
create function db_name() returns text language sql return current_database();
create function quotename(a text) returns text language sql return '[' || a || ']';
create function has_perms_by_name(a text, b text, c text) returns int language sql return 1;

create schema sys;
create table sys.settings as select true as is_read_committed_snapshot_on, 150 as compatibility_level,
    1 as snapshot_isolation_state;
create view sys.databases as select db_name() as name, * from sys.settings;
create view sys.schemas as select nspname::text as name from pg_namespace;
create view sys.objects as
select relname::text as name, relnamespace::bigint as schema_id, case relkind when 'r' then 'U' when 'v' then 'V' end as type
from pg_class;
create view sys.columns as select attrelid::bigint as object_id, attnum as column_id, attname as name from pg_attribute;
create view sys.default_constraints as
select adrelid::bigint as parent_object_id, adnum as parent_column_id, 'default of ' || attname as name
from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum;
create function user_name(id bigint) returns text language sql
return case when id = 0 then 'public' else pg_get_userbyid(id::oid)::text end;
create view sys.database_permissions as
select 1 as class, c.oid::bigint as major_id, held.minor_id, a.grantee::bigint as grantee_principal_id,
    a.privilege_type as permission_name, case when a.is_grantable then 'W' else 'G' end as state
from pg_class as c,
    lateral (select 0, c.relacl union all select attnum, attacl from pg_attribute where attrelid = c.oid)
        as held (minor_id, acl),
    aclexplode(held.acl) as a
where a.grantee <> c.relowner;
create view sys.filegroups as select 1 as data_space_id, 'PRIMARY'::text as name;
-- How a table's own rows are held, where that is not as a plain heap. It is only noted.
create table sys.storage (object_id bigint primary key, name name, type int, compression text);
create view sys.indexes as
select i.indrelid::bigint as object_id, i.indexrelid as index_id, c.relname as name, 2 as type,
    'NONCLUSTERED'::text as type_desc, i.indisunique as is_unique, false as is_disabled, false as is_hypothetical,
    i.indisprimary as is_primary_key, exists (select from pg_constraint where conindid = c.oid) as is_unique_constraint,
    pg_get_expr(i.indpred, i.indrelid) as filter_definition, 1 as data_space_id
from pg_index as i join pg_class as c on c.oid = i.indexrelid
union all
select c.oid::bigint, 0, s.name, coalesce(s.type, 0), null, false, false, false, false, false, null, 1
from pg_class as c left join sys.storage as s on s.object_id = c.oid where c.relkind = 'r';
create view sys.partitions as
select indrelid::bigint as object_id, indexrelid as index_id, 'NONE'::text as data_compression_desc from pg_index
union all
select c.oid::bigint, 0, coalesce(s.compression, 'NONE')
from pg_class as c left join sys.storage as s on s.object_id = c.oid where c.relkind = 'r';
create view sys.index_columns as
select i.indrelid::bigint as object_id, i.indexrelid as index_id, k.column_id, k.place as index_column_id,
    case when k.place <= i.indnkeyatts then k.place else 0 end as key_ordinal,
    coalesce(i.indoption[k.place - 1] & 1, 0) as is_descending_key, (k.place > i.indnkeyatts)::int as is_included_column
from pg_index as i, unnest(i.indkey) with ordinality as k (column_id, place);

-- SQL Server's views are text that is bound when read, so they hold no table back.
create table sys.view_texts (place serial, name text, query text);
create procedure sys.drop_views_on(name text) language plpgsql as $$
declare view text;
begin
    for view in select distinct r.ev_class::regclass::text from pg_depend as d join pg_rewrite as r on r.oid = d.objid
        where d.refobjid = to_regclass(name) and r.ev_class <> d.refobjid
    loop
        insert into sys.view_texts (name, query) select view, pg_get_viewdef(to_regclass(view))
        where to_regclass(view) not in (select to_regclass(t.name) from sys.view_texts as t where to_regclass(t.name) > 0);
        execute format('drop view if exists %s cascade', view);
    end loop;
end $$;
create procedure sys.restore_views() language plpgsql as $$
declare view record;
begin
    for view in select t.* from generate_series(1, 3) as round, sys.view_texts as t order by round, place loop
        continue when to_regclass(view.name) is not null;
        begin
            execute format('create view %s as %s', view.name, view.query);
        exception when syntax_error_or_access_rule_violation then
        end;
    end loop;
end $$;

-- Row security is only noted, never enforced.
create view sys.database_principals as select rolname::text as name from pg_roles;
create table sys.security_policies (object_id bigint, schema_id bigint, name text, is_enabled boolean);
create table sys.security_predicates (
    object_id bigint, target_object_id bigint, predicate_type_desc text, predicate_definition text, operation_desc text);
create table sys.sql_expression_dependencies (referencing_id bigint, referenced_id bigint);
create function schema_name(id bigint) returns text language sql return id::oid::regnamespace::text;
create function object_name(id bigint) returns text language sql return (select relname from pg_class where oid = id);
create function object_schema_name(id bigint) returns text language sql
return (select schema_name(relnamespace::bigint) from pg_class where oid = id);
create function object_definition(id bigint) returns text language sql return pg_get_viewdef(id::oid);
