"""A table or fact with no key holds its SELECT's rows as a bag."""

from collections import Counter

from marq_assets.audit.verify import verify


def differences(site):
    with site.engine(read_only=True) as engine:
        return {str(v.table): (v.comparison.missing, v.comparison.extra) for v in verify(engine) if not v.ok}


def test_equal_rows_are_all_kept_and_only_the_surplus_is_written(site):
    site.source("create table pay (id int, who varchar(9), yr int, amt int); create table person (who varchar(9))")
    site.source(
        "insert into pay values (1, 'a', 2020, 5), (2, 'a', 2020, 5), (3, 'a', 2020, 5), (4, 'b', 2021, null), "
        "(5, 'b', 2021, null), (6, 'c', 2021, 1); insert into person values ('a')"
    )
    site.stage("s.pay", "select id, who, yr, amt from pay")
    site.stage("s.person", "select who from person", key="who")
    site.model("m.dim_person", "select who from s.person", kind="dimension", key="who")
    lookups = {"person_key": {"dimension": "m.dim_person", "on": ["who"]}}
    fields = {"keyless": True, "slice": "who", "year": "yr", "lookups": lookups, "export": "pay.csv"}
    site.model("m.pay", "select who, yr, amt from s.pay", kind="fact", **fields)
    site.model("m.total", "select who, count(*) as n from m.pay group by who", key="who", slice="who")
    assert site.run().counts("m.pay") == (6, 0, 0)
    first = site.now

    site.source("delete from pay where id = 2; insert into pay values (7, 'b', 2021, null)")
    night = site.run(years=2020)
    assert (night.load("m.pay").method, night.counts("m.pay")) == ("slices", (0, 0, 1))
    assert site.run().counts("m.pay") == (1, 0, 0)
    assert site.bag("select who, last_loaded from m.pay") == Counter(
        [("a", first)] * 2 + [("b", first)] * 2 + [("b", site.now), ("c", first)]
    )

    site.source("update pay set amt = 2 where id = 6; insert into person values ('b')")
    assert site.run().counts("m.pay") == (4, 0, 4)
    assert site.rows("select who, n from m.total order by who") == [("a", 2), ("b", 3), ("c", 1)]
    lines = ["who,yr,amt,person_key", *["a,2020,5,1"] * 2, *["b,2021,,2"] * 3, "c,2021,2,-1"]
    assert (site.root / "pay.csv").read_text().splitlines() == lines

    site.edit("insert into m.pay select * from m.pay where who = 'a'")
    assert differences(site) == {"m.pay": (0, 2), "m.total": (0, 0)}
    assert site.run().counts("m.pay") == (0, 0, 2)
    assert not differences(site)


def test_verify_holds_a_keyless_staged_table_to_its_source_as_a_bag(embedded):
    site = embedded
    site.source("create table t (who text, n text); insert into t values ('a', '1'), ('a', '1'), ('b', '2')")
    site.stage("s.t", "select who, n from t", key=None, keyless=True, types={"n": "integer"})
    site.run()
    site.source("update t set n = 'bad' where who = 'b'")
    site.run()
    assert not differences(site)
    site.source("insert into t values ('a', '1')")
    assert differences(site) == {"s.t": (1, 0)}
