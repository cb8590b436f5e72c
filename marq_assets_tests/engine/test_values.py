"""Keys and values arrive untouched and compare exactly."""

import pytest

PAIRS = {
    "bigint": ("9223372036854775807", "9223372036854775806"),
    "decimal(38, 0)": ("9" * 38, "9" * 37 + "8"),
    "decimal(6, 2)": ("40.25", "-40.25"),
    "double precision": ("NaN", "0.1"),
    "float4": ("Infinity", "0.1"),
    "date": ("0001-01-01", "9999-12-31"),
    "timestamp": ("9999-12-31 23:59:59.999999", "0001-01-01 00:00:00.000001"),
    "timestamptz": ("2024-01-01 08:00+02:00", "2024-01-01 08:00-05:00"),
    "time": ("23:59:59.999999", "00:00:00"),
    "boolean": ("true", "false"),
    "bytea": ("a", "ab"),
    "text": ("x" * 2000 + "a", "x" * 2000 + "b"),
}
TEXTS = [None, "", " ", "ab", "AB", "ab ", "a-1", "a1", "é", "e\u0301", "q\"',\\N\r\n", "\\.", "NULL", "%s ? $1"]


def spelled(text):
    return "null" if text is None else "'" + text.replace("'", "''") + "'"


@pytest.fixture
def pairs(site):
    """SQL Server has no NaN or infinity: it sets such rows aside."""
    finite = {"double precision": ("1.7976931348623157e308", "0.1"), "float4": ("-0.5", "0.25")}
    return PAIRS | finite if site.warehouse_url.startswith("mssql") else PAIRS


def test_every_type_as_a_value(site, pairs):
    names = [f"c{place}" for place in range(len(pairs))]
    site.source(f"create table t (id int, {', '.join(f'{n} {type_}' for n, type_ in zip(names, pairs, strict=True))})")
    firsts = ", ".join(spelled(first) for first, _ in pairs.values())
    site.source(
        f"insert into t values {', '.join(f'({n}, {firsts})' for n in range(len(pairs)))}; insert into t (id) "
        "values (-1)"
    )
    select = f"select id, {', '.join(names)} from {{}} order by id"
    site.stage("st.t", select.format("t").removesuffix(" order by id"))
    site.model("dw.t", select.format("st.t").removesuffix(" order by id"), key="id")
    site.run()
    assert site.run(full=True).counts("st.t") == (0, 0, 0)
    site.source(
        "; ".join(
            f"update t set c{n} = {spelled(second)} where id = {n}" for n, (_, second) in enumerate(pairs.values())
        )
    )
    night = site.run()
    assert night.counts("st.t") == night.counts("dw.t") == (0, len(pairs), 0)
    found = [site.rows(select.format("dw.t")), site.rows(select.format("st.t")), site.source(select.format("t"))]
    modelled, staged, given = ([list(map(str, row)) for row in rows] for rows in found)  # NaN equals only its text
    assert modelled == staged == given


def test_every_type_as_a_key(site, pairs):
    for place, (type_, (first, second)) in enumerate(pairs.items()):
        site.source(
            f"create table t{place} (k {type_}, day int); insert into t{place} values ('{first}', 2020), "
            f"('{second}', 2020), (null, 2020)"
        )
        site.stage(f"st.t{place}", f"select k, day from t{place}", key="k", year="day")
    site.run()
    for place, (first, _) in enumerate(pairs.values()):
        site.source(f"delete from t{place} where k = '{first}'; update t{place} set day = 2023")
    night = site.run(years=2020)  # so that each key is asked for
    assert {name: night.counts(name) for name in night} == dict.fromkeys(night, (0, 2, 1))


@pytest.mark.parametrize("compare", ["checksum", "full"])
def test_texts_that_look_alike_stay_apart(site, compare):
    rows = ", ".join(f"({spelled(text)}, 'x', {spelled(text)})" for text in TEXTS)
    site.source(
        f"create table t (a text, b text, val text); insert into t values {rows}, ('10', '01', ''), ('100', '1', '')"
    )
    site.stage("st.t", "select a, b, val from t", ["a", "b"], compare=compare)
    site.model("dw.t", "select a, b, val from st.t", key=["a", "b"], slice="a")
    site.run()
    site.source("update t set val = case when val is null then '' else val || ' ' end where b = 'x'")
    night = site.run()
    assert night.counts("st.t") == night.counts("dw.t") == (0, len(TEXTS), 0)
    assert set(site.rows("select a, b, val from dw.t")) == set(site.source("select a, b, val from t"))


def test_odd_column_names(site):
    names = '"Order", "a b", "x""y", "^.*$", "%s", "größe"'
    site.source(
        f"create table t ({', '.join(f'{name} text' for name in names.split(', '))}); insert into t values "
        "('1', '2', '3', '4', '5', '6'), ('0', '', '', '', '', '')"
    )
    site.stage("st.t", f"select {names} from t", ["order", "^.*$"])
    site.model("dm.dim_t", f"select {names.lower()} from st.t", "dimension", key=["order", "^.*$"], slice="order")
    site.run()
    site.source("""update t set "a b" = 'new'; delete from t where "Order" = '0'""")
    site.run()
    assert site.rows(f"select {names.lower()} from dm.dim_t where t_key > 0 and deleted_at is null") == [
        ("1", "new", "3", "4", "5", "6")
    ]
