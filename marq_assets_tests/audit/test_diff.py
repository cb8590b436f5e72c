import json

from marq_assets_tests.audit.star import build


def test_a_legacy_table_is_compared_by_the_staged_tables_key(site, marq):
    build(site).run()
    site.source("delete from pay where id = 4")
    site.run()
    site.edit("create schema legacy")
    site.edit("create table legacy.pay (id bigint, emplid varchar(9), paid_on timestamp, amount decimal(12, 4), x int)")
    site.edit("insert into legacy.pay select id, emplid, paid_on, amount, 0 from st.pay where stage_deleteflag = 0")
    assert "Columns only in legacy.pay: x" in marq(site, "diff", "legacy.pay", "st.pay").out
    assert marq(site, "diff", "legacy.pay", "st.pay", "--ignore", "X").status == 0
    site.edit("update legacy.pay set amount = coalesce(amount, 0) + 0.0001 where id = 1 or id is null")
    site.edit("update legacy.pay set emplid = 'E1 ' where id = 1")
    site.edit("update legacy.pay set id = 8 where id = 3")
    ended = marq(site, "diff", "legacy.pay", "st.pay", "--ignore", "x", "--json")
    found = json.loads(ended.out)["comparison"]
    assert (ended.status, found["rows"], found["changed"], found["missing"], found["extra"]) == (1, 4, 2, 1, 1)
    assert list(found["columns"].items()) == [("amount", 2), ("emplid", 1)]
    printed = marq(site, "diff", "legacy.pay", "st.pay").out
    assert "changed: id = 1; emplid 'E1 ' -> 'E1'; amount 10.0001 -> 10.0000" in printed
    assert "only in legacy.pay: id = 8\n  only in st.pay: id = 3" in printed


def test_a_freeze_against_today_and_wrong_calls(embedded, marq):
    site = build(embedded)
    site.run()
    site.source("update person set name = 'Adah' where name = 'Ada'")
    site.run()
    marq(site, "freeze", "f", "--as-of", "2024-06-02")
    assert marq(site, "diff", "f_dm.fact_pay", "dm.fact_pay").status == 0
    assert "name 'Ada' -> 'Adah'" in marq(site, "diff", "f_dm.dim_person", "dm/dim_person").out
    assert "whole rows were compared" in marq(site, "diff", "f_olap.names", "olap.names").out
    for *call, words in [
        ("st.pay", "dm.fact_pya", "dm.fact_pay"),
        ("pay", "st.pay", "cannot be read"),
        ("st.pay", 'x"; drop table st.pay; --', "cannot be read"),
        ("st.pay", "dm.fact_pay", "--key", "emplid", "more than one row for emplid = 'E1'"),
        ("st.pay", "dm.fact_pay", "--key", "idd", "no column `idd`"),
        ("st.pay", "dm.fact_pay", "--ignore", "amonut", "amount"),
    ]:
        ended = marq(site, "diff", *call)
        assert (ended.status, words in ended.err) == (2, True), (call, ended.err)
