import json
import shlex
from fnmatch import fnmatch

import pytest

from marq_assets.audit.verify import verify
from marq_assets_tests.audit.star import build, everything, models

pytestmark = pytest.mark.slow_on_postgres
NOW = "timestamp '2024-06-01 21:00'"
# For each kind of table: edits that change, remove and add a row, and the key by which each must be named.
EDITS = {
    "st.pay": {
        "changed": ("update st.pay set amount = 11 where id = 1", {"id": 1}),
        "missing": ("delete from st.pay where id is null", {"id": None}),
        "extra": (
            "insert into st.pay (id, emplid, stage_source, stage_deleteflag, stage_created, stage_modified) "
            f"values (9, 'E1', 'SRC', 0, {NOW}, {NOW})",
            {"id": 9},
        ),
    },
    "dm.dim_person": {
        "changed": ("update dm.dim_person set name = 'ada' where name = 'Ada'", {"emplid": "E1"}),
        "missing": ("delete from dm.dim_person where name = 'Rob'", {"emplid": "E2"}),
        "extra": (
            "insert into dm.dim_person (person_key, emplid, effective_from, effective_to, is_current) "
            "values (50, 'E9', '2020-01-01', '9999-12-31', 1)",
            {"emplid": "E9"},
        ),
    },
    "dm.fact_pay": {
        "changed": ("update dm.fact_pay set person_key = -1 where id = 1", {"id": 1}),
        "missing": ("delete from dm.fact_pay where id = 4", {"id": 4}),
        "extra": ("insert into dm.fact_pay select * from dm.fact_pay where id = 2", {"id": 2}),
    },
    "olap.total": {
        "changed": ("update olap.total set amount = null where payee = 'E1'", {"payee": "E1"}),
        "missing": ("delete from olap.total where payee = 'E2'", {"payee": "E2"}),
        "extra": ("insert into olap.total (payee) values ('E2 ')", {"payee": "E2 "}),
    },
}


def faults(site):
    with site.engine(read_only=True) as engine:
        return {str(verdict.table): verdict for verdict in verify(engine) if not verdict.ok}


def run_repair(site, command):
    """The named command, through the engine."""
    words, project = shlex.split(command), site.project
    assert words[:3] == ["marq", "run", "--full"]
    options = list(zip(words[3::2], words[4::2], strict=True))
    starts = [project.table(text.removesuffix("*")).name for option, text in options if option == "--select"]
    cutoff = next((int(year) for option, year in options if option == "--year-cutoff"), None)
    site.run(*map(str, {*starts, *project.below(starts)}), full=True, year_cutoff=cutoff)


@pytest.mark.parametrize("table", EDITS)
def test_a_changed_a_missing_and_an_extra_row_are_named_and_the_repair_mends_them(site, marq, table):
    build(site).settings = "year_cutoff = 2024"
    site.run()
    for statement, _ in EDITS[table].values():
        site.edit(statement)
    before = everything(site)
    ended = marq(site, "verify", "--json")
    assert everything(site) == before
    answer = json.loads(ended.out)
    first = next(verdict for verdict in answer["verdicts"] if not verdict["ok"])
    assert (ended.status, first["table"]) == (1, table)
    samples = {sample["kind"]: sample for sample in first["comparison"]["samples"]}
    for kind, (_, key) in EDITS[table].items():
        assert first["comparison"][kind] == 1
        assert key.items() <= samples[kind]["key"].items()
    assert list(samples["changed"]["values"]) == [EDITS[table]["changed"][0].split()[3]]
    run_repair(site, answer["repair"])
    assert faults(site) == {}
    assert site.rows("select payee, amount from olap.total order by 1") == [("E1", 10), ("E2", 50), ("E3", 40)]
    named = "select name from dm.fact_pay join dm.dim_person using (person_key) where id is not null order by id"
    assert site.rows(named) == [("Ada",), ("Bob",), ("Rob",), ("Cy",)]


def test_a_view_that_was_replaced_and_tables_that_were_dropped(site, marq):
    build(site).run()
    rows = models(site)["olap.names"]
    site.edit("drop view olap.names")
    site.edit("create view olap.names as select emplid, name from dm.dim_person where name in ('Ada', 'Bob', 'Cy')")
    site.edit("drop table olap.total")
    found = faults(site)
    assert found.keys() == {"olap.names", "olap.total"}
    assert {(s.kind, s.key["name"]) for s in found["olap.names"].comparison.samples} == {
        ("missing", "Rob"),
        ("missing", None),
        ("extra", "Bob"),
    }
    ended = marq(site, "verify")
    assert "olap.total against its SELECT: Someone has dropped it." in ended.out
    run_repair(site, ended.out.splitlines()[-1])
    assert (marq(site, "verify").status, models(site)["olap.names"]) == (0, rows)


def test_it_trusts_no_stamp_and_follows_the_last_runs_date(site, marq):
    build(site).run()
    site.source("delete from person where emplid = 'E1'; update person set effdt = '2023-02-01' where name = 'Rob'")
    site.run()
    assert faults(site) == {}  # retained and emptied versions are no difference, nor is today's date
    site.source("update pay set amount = 21 where id = 2")
    ended = marq(site, "verify")
    assert ended.status == 1
    assert "changed: id = 2; amount is 20.00, should be 21.00" in ended.out
    assert [line.split()[1] for line in ended.out.splitlines() if line.startswith("differs")] == ["st.pay"]


def test_rows_outside_the_promise_are_no_difference(site):
    site.source("create table t (id int, n text, open int); insert into t values (1, '1', 1), (2, '2', 1), (3, '3', 0)")
    site.stage("st.t", "select id, n, open from t", where="open = 1", types={"n": "integer"})
    site.stage("st.absent", "select id from absent", optional=True)
    site.run()
    site.source("update t set n = 'x' where id = 1; update t set open = 0 where id = 2")
    assert faults(site)["st.t"].comparison.columns == {"open": 1}
    site.run()
    site.source("update t set n = '20' where id = 2")
    assert faults(site) == {}


def test_what_cannot_be_compared_fails_and_says_why(embedded, marq):
    site = build(embedded)
    assert fnmatch(marq(site, "verify").out, "*st.pay*never been loaded*6 of 6 tables failed*")
    assert not (site.root / "warehouse.duckdb").exists()
    site.run()
    site.source("alter table pay rename amount to gross")
    site.edit("alter table olap.total add extra integer")
    site.edit("update st.person set stage_source = 'OLD' where name = 'Ada'")
    ended = marq(site, "verify")
    assert ended.status == 1
    assert fnmatch(ended.out, "*st.pay against SRC: It could not be compared.*amount*")
    assert "do not have the same columns: extra" in ended.out
    assert "stage_source = 'OLD'" in ended.out


def test_a_file_source_and_the_limit(embedded, marq):
    site = embedded
    site.sources = {"FILES": {"path": ".", "serves": ["src"]}}
    site.stage("st.t", "select id, name from t")
    (site.root / "t.csv").write_text("id,name\n1,a\n2,b\n3,c\n")
    site.run()
    assert marq(site, "verify").status == 0
    (site.root / "t.csv").write_text("id,name\n1,A\n2,\x1b[2J\n3,C\n")
    printed = marq(site, "verify", "--limit", "2").out
    assert fnmatch(printed, "*3 changed*id = '1'*id = '2'*and 1 more*")
    assert "\x1b" not in printed
