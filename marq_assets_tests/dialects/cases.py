"""Tables full of awkward values, and the queries that every engine must answer as DuckDB does."""

from marq_assets.project.names import TableName
from marq_assets.project.types import Column, SqlType

TABLES = {
    "v": (
        "id integer; i integer; j integer; big bigint; n decimal(9, 2); f double; s varchar(20); t varchar; "
        "d date; e date; ts timestamp; b boolean; g varchar(5)",
        """
        (1, 7, 2, 5000000000, 2.50, 2.5, 'abc', 'b', '2020-01-31', '2020-03-01', '2020-01-31 23:59:59.5', true, 'a'),
        (2, -7, 2, -5000000001, -2.50, -2.5, 'ABC', 'abc', '2020-02-29', '2019-12-31', '2021-01-03', false, 'a'),
        (3, 7, -2, 0, 1.01, 1.005, 'abc ', 'abc', '2019-12-31', '2020-01-01', '1960-06-15 10:30:00.000001', null, 'B'),
        (4, 0, 0, 3, 0.00, 0, '', ' ', '1900-01-01', '2999-12-31', '2020-12-31 00:00:10', true, 'B'),
        (5, null, 3, null, null, null, null, '', null, '2020-01-01', null, null, null),
        (6, 2, null, 1, 1234.56, 3.5, ' Éßa ', null, '2021-01-03', null, '2020-02-29 12:00:00.12', false, null),
        (7, -1, 0, -1, -0.05, -0.49999999999999994, 'a[b]\\_%', 'a[b]%', '2023-02-28', '2023-02-28', '1999-12-31 23:00',
            true, 'a'),
        (8, 3, 7, 9, 15.00, 1e6, '\u00a00İΣx-y0', '', '2024-12-30', '2024-03-31', '2024-03-31 01:02:03', false, '_')
        """,
    ),
    "pay": (
        "id integer; emplid varchar(5); dt date",
        """
        (1, 'A', '2019-12-31'), (2, 'A', '2020-01-01'), (3, 'A', '2020-06-01'), (4, 'A', '2020-06-01'),
        (5, 'A', '2022-01-01'), (6, 'a', '2021-01-01'), (7, 'B', '2021-01-01'), (8, null, '2021-01-01'), (9, 'A', null)
        """,
    ),
    "job": (
        "emplid varchar(5); dt date; dept varchar(5); fte decimal(3, 2)",
        """
        ('A', '2020-01-01', 'X', 1), ('A', '2020-06-01', null, 0.5), ('A', '2021-01-01', 'y', 0), ('A', null, 'N', 1),
        ('B', '2021-01-02', 'Z', 1), (null, '2020-02-02', 'Q', 1)
        """,
    ),
}
COLUMNS = {
    TableName("x", table): [
        Column(name, SqlType.parse(type_)) for name, type_ in (part.split(" ", 1) for part in columns.split("; "))
    ]
    for table, (columns, _) in TABLES.items()
}


def _split(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


# Each is selected from x.v, beside `id`.
VALUES = _split(r"""
    i + j * 2 - 1; (i + j) * 2; i - (j - 1); -i; - -i; -(i + 1); i * n; n * n - n; n + 1; f * n; big * 2 + i; null
    i / j; n / j; f / 0; 1 / 0; i / nullif(j, 0); i / 2; 1 / 3 * 3; i // nullif(j, 0); big // 2; 5000000001 // 2
    n // 2; i % nullif(j, 0); n % 2; big % 7; 1e3 + i; 12 / (i / 2); abs(i); abs(n); sign(n); sign(f); sign(i)
    round(n); round(n, 1); round(n, 4); round(n, -1); round(f); round(f, 2); round(f, -1); round(i); round(i * 5, -1)
    round(i / 4, 1); floor(n); ceil(n); floor(f); ceil(f); floor(i); ceil(i / 2)
    trunc(n); trunc(f); trunc(i); power(i, 2); 2 ** j; power(1.05, j); sqrt(abs(n)); ln(abs(i) + 1); exp(j)
    n::integer; f::integer; f::bigint; f::decimal(12, 2); (i / 8)::decimal(9, 2); n::decimal(9, 1); n::double; i::real
    b::integer; b::bigint; (i > j)::integer; i::boolean; '12'::integer; '1.5'::integer; '1.25'::decimal(5, 1)
    i::varchar; n::varchar; d::varchar; ts::varchar; b::varchar; s::varchar(2); (n * 2)::varchar
    coalesce(n, 1)::varchar
    ts::date; d::timestamp; ts::time; date '2020-02-29'; timestamp '2020-02-29 01:02:03.4'; null::date; i::hugeint // 2
    i > j; i = j; i <> j; i <= j or b; i >= j and b; not b; not (i < j); b; true; b = (i > 0); (i > j) is null
    b is true; b is not true; b is false; (i > j) is not false; i is not null; (b or i > 0) and j > 0; not b or b
    b = 1; i <> true; (i > 0) = j; coalesce(b, i); case when j > 0 then j else i > 0 end
    i in (7, 0); i not in (7, null); i between j and 7; i not between 0 and 2; d between '2020-01-01' and e
    i is distinct from j; s is not distinct from t; b is distinct from (i > 0); s is distinct from 'abc'
    case when b then 'y' when not b then 'n' end; case i when 7 then 1.5 when 0 then 2 else n end; if(b, i, j)
    case when i > 0 then i > j else b end; case when b then null end; case s when 'abc' then 1 else 0 end
    coalesce(i, j, 0); coalesce(n, 0); ifnull(s, 'none'); coalesce(d, '1900-01-01'); coalesce(d, ts); coalesce(b, false)
    nullif(i, 7); nullif(s, ' '); nullif(t, ' '); nullif(s, t); greatest(i, j); least(i, j, 1); greatest(n, i, null)
    greatest(d, e); least(s, t); greatest('a', 'B'); greatest(i)
    s = 'abc'; s <> 'abc'; s in ('abc', 'x'); s < t; s >= 'a'; 'a' < 'B'; 'a' = 'A'; s between 'B' and 'b'
    i::varchar < '-'; upper(s) < 'a'; 'it''s \ é'; s || t; s || i; i || '-' || d; s || null::varchar; n || ''
    concat(s, t); concat(i, j); concat(s); concat(d, ' ', b); concat_ws('-', s, t, i); concat_ws(', ', s)
    length(s); upper(s); lower(s); trim(s); ltrim(s); rtrim(s); trim(s, 'a '); ltrim(s, 'a!'); rtrim(s, '0y')
    trim(leading 'a' from s); substr(s, 2); substr(s, 2, 2); substr(s, i); substr(s, j); substr(s, i, j)
    substr(s, j, i)
    substr(s, -2); substr(s, -5, 3); substr(s, 0, 2); substr(s, 1, strpos(s, 'b') - 1); substring(s from 2 for 1)
    left(s, 2); right(s, 2); left(s, j); right(s, j); left(s, -1); right(s, 0); replace(s, 'b', 'xx'); replace(s, t, '')
    strpos(s, t); position('c' in s); contains(s, t); starts_with(s, t); ends_with(s, 'c'); ends_with(s, t)
    lpad(s, 4, '0'); rpad(s, 7, 'xy'); lpad(i::varchar, 3, '0')
    s like 'a%'; s not like '_bc'; s like t; s like '%\_%'; s like 'a[b]%'; s like '%!%' escape '!'; s ilike '%é%'
    s not ilike 'ABC'; s not like '%!_%' escape '!'
    year(d); quarter(d); month(ts); week(d); day(d); dayofmonth(ts); dayofyear(d); dayofweek(d); isodow(ts)
    hour(ts); minute(ts); second(ts); hour(d); extract(year from d); extract(dow from ts); extract('month' from d)
    d + 1; d - i; 1 + d; d + 1 - 2; d - e; (d - e) // 7; year(d) * 10000000; last_day(d); last_day(ts)
    make_date(year(d), 2, 1); d + interval 1 month; d - interval 1 year; ts + interval '2 days'; interval 1 day + d
    d + interval (i) month; d - interval (i + 1) week; ts - interval 90 minute; d + interval 1 quarter
    d + interval '-1' hour; date_add(d, interval 1 month); (d + interval 1 month)::date - 1; d < ts; d = '2020-01-31'
    date_trunc('year', d); date_trunc('quarter', ts); date_trunc('month', d); date_trunc('week', ts)
    date_trunc('day', ts); date_trunc('hour', ts); date_trunc('minute', ts); date_trunc('month', date '2020-02-29')
    date_diff('year', d, e); date_diff('quarter', d, e); date_diff('month', ts, e); date_diff('day', ts, d)
    date_diff('hour', ts, d); datediff('minutes', d, ts); date_diff('second', ts, d)
    strftime(d, '%Y-%m'); strftime(ts, 'on %d.%m.%Y at %H:%M:%S'); current_date > d
    monthname(d); dayname(ts); strftime(d, '%a %d %b %y'); date_part('year', d); datepart('dow', ts); weekofyear(d)
    date_part('dayofyear', d); date_sub('year', d, e); date_sub('month', d, e); 2 * datesub('quarter', e, ts)
    date_sub('month', d, date '2021-02-28'); date_sub('year', date '2023-02-28', d); s || chr(10)
    percent_rank() over (order by i); cume_dist() over (partition by g order by n desc); stddev(i) over (partition by g)
    i = any (select id from x.pay); i <> all (select id from x.pay)
    row_number() over (order by s, id); row_number() over (order by i desc, id); rank() over (order by g nulls first)
    dense_rank() over (partition by b order by g desc nulls first); ntile(3) over (order by id); count(*) over ()
    rank() over (order by case when b then 'a' else 'B' end); rank() over (partition by 1 order by i > 0, 2)
    lag(s) over (order by id); lead(n, 2, 0) over (partition by g order by id); lag(i > 0) over (order by id)
    first_value(s) over (partition by g order by id desc); sum(i) over (order by g); avg(i) over (partition by g)
    last_value(i) over (order by id rows between unbounded preceding and unbounded following); rank() over ()
    sum(n) over (order by id rows between 1 preceding and current row); max(b) over (partition by g)
    count(*) filter (where b) over (order by id); avg(n) filter (where b) over (); count_if(b) over (partition by g)
    lag(g, 1, 'longer than five') over (order by id); (select true) and b
    (select max(dept) from x.job); (select count(*) from x.pay where pay.id < v.i); i in (select id from x.pay)
    exists (select 1 from x.pay where pay.id = i); s not in (select dept from x.job)
""")
# Each is computed over x.v: whole, by `g`, and over no rows.
AGGREGATES = _split("""
    count(*); count(); count(i); count(distinct i); count(distinct s); count(i > 0); sum(i); sum(big); sum(n); sum(f)
    sum(n) + 0.0001; coalesce(sum(n), 0.0001); sum(n) * 0.000001
    coalesce(sum(i), 0.5); sum(i) + 0.5; sum(i) * 0.25; max(n) % 0.007
    sum(distinct i); sum(i) // 2; sum(i) / count(*); sum(b); avg(i); avg(n); avg(distinct i); round(avg(n), 1)
    min(s); max(s); min(d); max(n); max(b); min(case when b then 'a' else 'B' end); max(upper(s)); sum(greatest(i, j))
    count_if(i > 0); bool_or(b); bool_and(i > 0); count(*) filter (where b); sum(n) filter (where i > 0)
    avg(i) filter (where b); count(distinct i) filter (where b); bool_or(b) filter (where i < 0); sum(i)::varchar
    arg_max(s, id); arg_min(i, d); max_by(t, s); arg_max(t, n); arg_max_null(t, n); arg_min(id, s) + max(i)
    arg_max(id, n) filter (where b); arg_max(b, id); string_agg(s, '|' order by s desc); string_agg(i order by id)
    string_agg(s, '' order by id) filter (where b); any_value(g || 'x') filter (where g = 'B')
    stddev_samp(n); stddev_pop(i); var_samp(i) filter (where b); var_pop(n)
""")
_ASOF = "select p.id, j.dept, j.dt from x.pay p asof {} join x.job j on {}"
QUERIES = [
    *(f"select id, {value} as value from x.v" for value in VALUES),
    *(f"select g, {value} as value from x.v group by g" for value in AGGREGATES),
    *(f"select {value} as value from x.v where id < 0" for value in AGGREGATES),
    *(
        _ASOF.format(side, f"p.emplid = j.emplid and {time}")
        for side in ("", "left")
        for time in ("p.dt >= j.dt", "p.dt > j.dt", "p.dt <= j.dt", "p.dt < j.dt", "j.dt <= p.dt", "j.dt > p.dt - 1")
    ),
    _ASOF.format("left", "p.dt >= j.dt"),
    _ASOF.format("left", "p.emplid is not distinct from j.emplid and p.dt >= j.dt"),
    _ASOF.format("left", "upper(p.emplid) = j.emplid and p.dt >= j.dt and j.fte > 0 and p.id <> 3"),
    _ASOF.format("", "p.emplid = j.emplid and p.dt >= j.dt and j.dept is not null where p.id > 2 or j.fte = 1"),
    "select * from x.pay asof left join x.job using (emplid, dt)",
    "select count(*) as n from x.pay asof join x.job using (emplid, dt)",
    """with j as (select * from x.job) select p.id, a.dept, b.dept as before,
       (select max(id) from x.v where n < a.fte) m from x.pay p asof join j a on a.emplid = p.emplid and p.dt >= a.dt
       asof left join (select * from j) b on b.emplid = p.emplid and a.dt > b.dt""",
    """select p.id, j.dept from x.pay p semi join x.v on v.id = p.id
       asof join x.job j on j.emplid = upper(p.emplid) and p.dt >= j.dt""",
    """select p.id, j.dept from x.pay p left join x.v on v.id = p.id + 3
       asof left join x.job j on j.emplid = 'A' and coalesce(v.d, date '2020-07-01') >= j.dt""",
    *_split("""
    select ID as "MixedCase", S from X.V; select x.v.id, v.i from x.v; select * exclude (f, s) from x.v; select 1 as one
    select id from x.v where b; select id from x.v where not b and true; select id from x.v where i
    select p.* from x.pay p
    select i + 1 as a, a * 2 as twice from x.v where a > 0; select i + 1 as i, i as own from x.v where i > 0
    select g, i > 0 as up, 'k' as k, count(*) as n from x.v group by all
    select 'k' as k, max(i) as m from x.v group by all
    select g, sum(i) as total from x.v group by 1 having total > 0; select year(d) as y, min(s) as m from x.v group by y
    select 'k' as k, count(*) as n from x.v where id < 0 group by k; select distinct g, b from x.v
    select g, b, sum(i) as n, grouping(g) as total from x.v group by rollup (g, b)
    select g, b, count(*) as n from x.v group by cube (g, b)
    select g, b, count(*) as n from x.v group by grouping sets ((g, b), (b), ())
    select * replace (id + 1 as id) from x.pay; select id from x.v order by id desc fetch first 3 rows only
    select id from x.pay where (emplid, dt) in (select emplid, max(dt) from x.pay group by emplid) or id = 1
    select id from x.pay where (emplid, dt) in (select emplid, dt as day from x.job union select 'A', null)
    select id from x.v qualify row_number() over (partition by g order by id desc) = 1
    select id, rank() over (order by i) as r from x.v qualify r <= 2 or s = 'abc' order by n desc, id limit 3
    select g, sum(i) as n from x.v group by g qualify rank() over (order by sum(i) desc) = 1
    select distinct g from x.v qualify count(*) over (partition by g) > 1 order by g
    select upper(g) as u, arg_max(s, id) as s from x.v where id > 1 group by u having max(id) > 4 order by u
    select id, sum(i) over w a, lag(i) over (p order by id) b from x.v window p as (partition by g), w as (p)
    select distinct on (g) g, id from x.v order by g, n desc; select distinct on (1) b, s from x.v order by b, s limit 2
    select distinct on (b) id from x.v qualify rank() over (order by id) > 1 order by id
    select id, i + 1 as a from x.v order by a + id, id; select -i as i, id from x.v order by i + 0, id
    select g, sum(i) as k from x.v group by g order by -k, g; select b from x.v union all select 2
    select s from x.v order by s; select i from x.v order by 1 desc; select g, id from x.v order by all
    select -i as i from x.v order by i nulls first limit 3 offset 1; select id from x.v order by id offset 6
    select distinct g from x.v order by g desc; select id from x.v limit 0
    select 1 as k, id from x.v order by k, id, id
    select count(*) as n from (select id from x.v limit 3); select id from (select id from x.v order by n desc limit 2)
    select g from x.v union select emplid from x.pay order by g; select i from x.v union all select n from x.v
    select g from x.v except select emplid from x.pay; select g from x.v intersect select emplid from x.pay
    select sum(n) as n from x.v union all select 0.0001; (select id from x.v where id in ((select 1)))
    select id, (select max(id) from x.pay where pay.id < v.i) as m from x.v qualify rank() over () = 1 order by 2, 1
    select 1 as k union select 2 intersect select 3; (select 1 as k union select 2) intersect select 2
    (select id from x.v order by id desc limit 1) union all (select id from x.pay order by id limit 1)
    select null as d union all select null union all select d from x.v; select d from x.v union select '2000-01-01'
    select * from (select id from x.v union select 0 order by id limit 2) as low
    select w from (values ('a'), ('B'), (null), ('_')) as words (w) order by w
    select max(w) as w, sum(k) as k, max(t) as t from (values ('a', 1, true), ('B', 2.5, false)) as words (w, k, t)
    select emplid, id, dept from x.pay join x.job using (emplid); select * from x.pay full join x.job using (emplid, dt)
    select * from x.pay natural join x.job; select p.id, dept from x.pay p right outer join x.job j on p.dt = j.dt
    select p.id, fte from x.pay p, x.job j where p.dt = j.dt; select p.id, fte from x.pay p left join x.job on true
    select id from x.pay p semi join x.job j on p.emplid = j.emplid; select * from x.pay anti join x.job using (emplid)
    with a (k) as (select id from x.v), b as (with a as (select k + 1 as k from a) from a) from a join b using (k)
    select * from (with a as (select 1 as k) select k from a) p, (with a as (select 2 as m) select a.m from a) q
    with a as materialized (select 1 as k) select k from a union all select k + 1 from a
    with recursive r (k, p) as (select 1, min(g) from x.v union all select k + 1, p || k from r where k < 4) from r
    with recursive r as (select 1.5 as k union all select k + 1 from r where k < 3) select k from r
    select * from generate_series(1, 3); select * from range(3); select k from range(1, 8, 3) as r (k); from range(3, 1)
    select id, k from x.v join generate_series(0, 10, 2) as s (k) on k = i
    select day from generate_series(date '2020-02-27', date '2020-03-01', interval 1 day) as s (day)
    select last_day(m) as m from range(make_date(2019, 11, 1), date '2020-03-01', interval 1 month) as s (m)
    select w from generate_series(timestamp '2020-01-01 12:00', date '2020-01-15', interval 1 week) as s (w)
    """),
]
POSTGRES_ONLY = [
    "select id, split_part(s, 'b', 2) as value from x.v",
    "select i from x.v except all select 7",
    "with recursive r (k) as (select 1 union select (k + 1) % 3 from r) select k from r",
]
