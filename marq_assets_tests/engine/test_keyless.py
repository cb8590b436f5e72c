"""A staged table with no key is a bag: equal rows are all kept, and an edit is a delete and an insert."""

import random
from collections import Counter

import pytest

from marq_assets.engine.deletes import probes

LIVE = "select who, n from st.t where stage_deleteflag = 0"


def keyless(site, select="select who, n from t", **fields):
    site.stage("st.t", select, key=None, keyless=True, **fields)
    return site


def test_copies_come_and_go_one_by_one_and_the_history_has_each(site):
    site.source(
        "create table t (who varchar, n integer); insert into t values ('a', 1), ('a', 1), ('a ', 1), (null, null)"
    )
    keyless(site).model("dw.n", "select n, count(*) as copies from st.t group by n", key="n", slice="n")
    assert site.run().counts("st.t") == (4, 0, 0)
    first = site.now
    assert site.run().load("st.t").rows_read == 0

    site.source(
        "delete from t where who = 'a'; insert into t values ('a', 1), (null, null);update t set n = 2 where who = 'a '"
    )
    with site.engine() as engine:
        ((_, probe),) = probes(engine, "SRC", [engine.project.table("st.t")])
    assert probe.gone == 2
    assert site.run().counts("st.t") == (2, 0, 2)
    assert site.bag(LIVE) == Counter([("a", 1), ("a ", 2), (None, None), (None, None)])
    assert dict(site.rows("select n, copies from dw.n")) == {1: 1, 2: 1, None: 2}
    assert site.bag(f"select who, n from st_psa.t where psa_valid_from = '{first}'")["a", 1] == 2

    site.source("insert into t values ('a', 1)")
    assert site.run().counts("st.t") == (1, 0, 0)
    assert site.value("select count(*) from st.t") == 6  # the flagged copy came back

    site.source("delete from t")
    assert "--allow-deletes" in site.attempt().errors


def test_a_night_reads_only_what_changed_and_columns_come_and_go_with_no_delete(embedded):
    site = embedded
    site.source(
        "create table t as select 'p' || (i // 2) as who, 1 as n, case when i < 2 then 'x' end as note "
        "from range(4000) r (i)"
    )
    keyless(site).run()
    site.source("update t set n = 2 where who = 'p7'")
    night = site.run()
    assert night.counts("st.t") == (2, 0, 2) and night.load("st.t").rows_read < 40
    assert keyless(site, "select who, n, note from t").run().counts("st.t") == (0, 2, 0)
    assert keyless(site, "select n from t").run().counts("st.t") == (0, 0, 0)


def test_a_bad_row_spares_its_last_good_form_and_no_other(embedded):
    site = embedded
    site.source("create table t (who varchar, n varchar); insert into t values ('a', '1'), ('b', '2'), ('c', '3')")
    keyless(site, types={"n": "integer"}).run()
    site.source("update t set n = 'x' where who = 'a'; delete from t where who = 'b'")
    for _ in range(2):
        assert site.run().load("st.t").rejected == 1
        assert site.bag(LIVE) == Counter([("a", 1), ("c", 3)])


@pytest.mark.parametrize("compare", ["checksum", "full"])
def test_random_nights_of_some_years(embedded, compare):
    site, dice = embedded, random.Random(compare)
    site.source("create table t (who varchar, n integer, seen integer)")
    keyless(site, "select who, n, seen from t", year="n", compare=compare, max_deletes=1, ignore="seen")
    for _ in range(6):
        rows = [
            f"({dice.choice(['null', repr('a'), repr('b')])}, {dice.randint(2021, 2023)}, {dice.randint(0, 1)})"
            for _ in range(5)
        ]
        site.source(f"delete from t where rowid % 3 = {dice.randrange(3)}; insert into t values {', '.join(rows)}")
        year = dice.choice([None, 2021, 2022])
        site.run(years=year)
        some = f"n = {year}" if year else "true"
        expected = Counter(site.source(f"select who, n, seen from t where {some}"))
        assert site.bag(f"select who, n, seen from st.t where stage_deleteflag = 0 and {some}") == expected


def test_a_file_with_no_key(embedded):
    site = embedded
    site.sources["SRC"] = {"path": ".", "serves": ["src"]}
    for text, counts in (("a,1\na,1\nb,2\n", (3, 0, 0)), ("b,2\na,1\nc,3\n", (1, 0, 1))):
        (site.root / "t.csv").write_text(f"who,n\n{text}")
        assert keyless(site).run().counts("st.t") == counts
