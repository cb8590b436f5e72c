import pytest

from marq_assets_tests.privacy.traces import traces

pytestmark = pytest.mark.slow_on_postgres


@pytest.mark.parametrize("is_run_first", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_column_goes_from_rows_history_and_rows_set_aside(site, marq, is_run_first):
    site.source(
        "create table p (id int, ssn text, n text); "
        "insert into p values (1, 'mark1', '1'), (2, 'mark2', '2'), (3, 'mark3', 'x'), (4, 'mark4', '4')"
    )
    site.stage("s.p", "select id, ssn, n from p", types={"n": "integer"}, indexes=[["ssn"]])
    site.run()
    site.source("update p set ssn = 'mark5' where id = 1; delete from p where id = 2")
    site.run()
    assert "still selects `ssn`" in marq(site, "purge", "s.p", "ssn", "--yes").err
    site.stage("s.p", "select id, n from p", types={"n": "integer"})
    if is_run_first:
        site.run()
    history = "select id, n, psa_valid_from, psa_valid_to, psa_deleted_at from s_psa.p"
    before = site.bag(history)
    assert marq(site, "purge", "s.p", "sn", "--yes").status == 2
    assert "Add --yes" in marq(site, "purge", "s.p", "ssn").out
    assert traces(site, "mark") == {"s.p", "s_psa.p", "s_psa.p__closed", "etl.error_rows"}

    assert marq(site, "purge", "s.p", "SSN", "--yes").status == 0
    assert (traces(site, "mark"), site.bag(history)) == (set(), before)
    assert site.rows("select sys_hash_id, sys_row_hash from s.p where id = 2") == [(None, None)]
    assert (site.run().counts("s.p"), site.bag(history)) == ((0, 0, 0), before)
    assert site.rows("select distinct row_data from etl.error_rows") == [('{"id":"3","n":"x"}',)]
    assert site.run().load("s.p").rows_read <= 1
    assert marq(site, "verify").status == 0


@pytest.mark.promise
def test_copies_in_models_and_freezes_are_listed(embedded, marq):
    site = embedded
    site.source("create table p as select 1 as id, 'mark' as ssn")
    site.stage("s.p", "select id, ssn from p")
    site.model("m.p", "select id, upper(ssn) as nid from s.p", key="id")
    site.run()
    marq(site, "freeze", "f", "--as-of", site.now)
    site.stage("s.p", "select id from p")
    site.model("m.p", "select id from s.p", key="id")
    told = marq(site, "purge", "s.p", "ssn", "--yes").out
    assert "m.p: It has not been built from today's file" in told
    assert "To clear it: marq freeze f --drop" in told
    site.run()
    assert traces(site, "mark") == {"f_m.p"}
