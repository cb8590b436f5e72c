import json
from decimal import Decimal

import pytest


def three_nights(site):
    """Row 1 changes on 2 June; row 2 goes that night and is back on the 3rd, when row 3 arrives."""
    site.source("create table t (id int, name text); insert into t values (1, 'a'), (2, 'b'), (null, 'n')")
    site.stage("st.t", "select id, name from t")
    site.model("dw.names", "select id, name from st.t", key="id")
    site.run()
    site.source(
        "update t set name = 'A' where id = 1; update t set name = 'N' where id is null; delete from t where id = 2"
    )
    site.run()
    site.source("insert into t values (2, 'B'), (3, 'c'); delete from t where id = 1")
    site.run()


def skip_on_sql_server(site):
    if site.warehouse_url.startswith("mssql"):
        pytest.skip("These queries are not T-SQL")


def test_values_are_exact(site, marq):
    skip_on_sql_server(site)
    wide = "1234567890123456789012345678.0123456789"
    query = (
        f"select cast('{wide}' as decimal(38, 10)) as d, 9223372036854775807 as i, null as n, '' as e, "
        "cast('NaN' as float8) as f, 'a,\"b\"\n' as t, true as b, timestamp '2024-01-02 03:04:05.000006' as s, 1 as d;"
    )
    assert marq(site, "sql", query, "--format", "csv") == (
        0,
        f'd,i,n,e,f,t,b,s,d\n{wide},9223372036854775807,,"",nan,"a,""b""\n",true,2024-01-02 03:04:05.000006,1\n',
        "",
    )
    printed = marq(site, "sql", query, "--format", "json").out
    assert json.loads(printed, parse_float=Decimal, parse_constant=pytest.fail) == [
        {"d": Decimal(wide), "i": 2**63 - 1, "n": None, "e": "", "f": "nan", "t": 'a,"b"\n', "b": True}
        | {"s": "2024-01-02T03:04:05.000006", "d_": 1}
    ]
    assert marq(site, "sql", "select 1 as a where false", "--format", "json").out == "[]\n"
    assert marq(site, "sql", "select '=1+1' as a, -1 as b", "--format", "csv", "--spreadsheet").out == "a,b\n'=1+1,-1\n"
    assert not (site.root / "warehouse.duckdb").exists()


def test_it_writes_nothing(site, marq):
    skip_on_sql_server(site)
    three_nights(site)
    target = site.root / "out.csv"
    site.edit("create sequence counter")
    for query in [
        "delete from st.t",
        "select 1; drop table dw.names",
        "select 1; commit; delete from st.t",
        "with gone as (delete from st.t returning id) select * from gone",
        "select * into dw.other from st.t",
        "explain analyze delete from st.t",
        f"copy (select 1) to '{target}'",
        f"select lo_export(1, '{target}')",
        f"attach '{target}'",
        "select nextval('counter')",
        "",
        "select nothing from st.t",
        "select 'open",
    ]:
        ended = marq(site, "sql", query, "--format", "json")
        assert (ended.status, ended.out, ended.err[:6]) == (2, "", "Error:"), query
    assert not target.exists()
    assert marq(site, "sql", "select count(*) as n from st.t").out == "n\n-\n4\n"


def test_as_of_gives_the_rows_that_were_live(site, marq):
    three_nights(site)

    def rows(query, time):
        ended = marq(site, "sql", query, "--as-of", time, "--format", "csv")
        assert (ended.status, ended.err) == (0, "")
        return sorted(ended.out.splitlines()[1:])

    names = "with t as (select st.t.name from ST.t) select name from t"
    early = marq(site, "sql", names, "--as-of", "2024-06-01", "--format", "csv")
    assert early.out.split() == ["name"] and "2024-06-01T21:00:00" in early.err
    assert rows(names, "2024-06-01T21:00") == rows(names, "2024-06-02T20:59:59.999999") == ["a", "b", "n"]
    assert rows(names, "2024-06-02T16:00-05:00") == ["A", "N"]
    assert rows(names, "2024-06-04") == ["B", "N", "c"]
    audit = "select x.stage_created, x.stage_modified, t.stage_deleteflag from st.t x join st.t on t.id = x.id"
    assert rows(audit, "2024-06-03") == ["2024-06-01 21:00:00,2024-06-02 21:00:00,0"]
    history = "select name, psa_valid_to, psa_deleted_at from st_psa.t where id = 1"
    assert rows(history, "2024-06-03") == ["A,,", "a,2024-06-02 21:00:00,"]
    assert "dw.names" in marq(site, "sql", "select * from dw.names", "--as-of", "2024-06-02").err
    assert marq(site, "sql", names, "--as-of", "yesterday").status == 2


def test_a_long_result_is_whole(embedded, marq):
    printed = marq(embedded, "sql", "select * from range(20001)").out.splitlines()
    assert [int(line) for line in printed if line.strip().isdigit()] == list(range(20001))
