import hmac
from datetime import date

import pytest

from marq_assets.engine.deletes import probes
from marq_assets_tests.privacy.traces import stored_texts, traces

KEY = "a long random key"
ADA, BOB, CY = "078051120", "219099999", "457555462"
CLEAR = (ADA, BOB, CY, "4111222233334444", "1990, 7, 14", "1990-07-14")
MASKS = {"ssn": "hash", "card": "last4", "born": "year"}
ON_SERVERS = ["postgres", "stand_in"]


def hashed(value, key=KEY):
    return hmac.new(key.encode(), value.encode(), "sha256").hexdigest()


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MASK_KEY", KEY)


def people(site, **header):
    site.settings = 'mask_key = "${MASK_KEY}"'
    site.source(
        "create table p (id integer, ssn varchar(9), card bigint, born date, n varchar(9)); "
        f"insert into p values (1, '{ADA}', 4111222233334444, '1990-07-14', '1'), (2, '{BOB}', null, null, '2'), "
        "(3, null, 12, '2000-01-01', '3')"
    )
    return stage(site, **header)


def stage(site, **header):
    site.stage("s.p", "select id, ssn, card, born, n from p", types={"n": "integer"}, **header)
    return site


def test_masked_values_reach_nothing_and_nights_stay_cheap(site, marq, monkeypatch):
    people(site, mask=MASKS)
    site.source(
        f"insert into p values (4, '{CY}', 4111222233334444, '1990-07-14', 'x'); "
        f"create table q (nid numeric(12, 2)); insert into q values ({BOB})"
    )
    site.stage("s.q", "select nid from q", "nid", mask={"nid": "hash"})
    site.run()
    assert site.rows("select id, ssn, card, born from s.p order by id") == [
        (1, hashed(ADA), "4444", date(1990, 1, 1)),
        (2, hashed(BOB), None, None),
        (3, None, "12", date(2000, 1, 1)),
    ]
    assert site.rows("select id from s.p as p inner join s.q as q on nid = ssn") == [(2,)]
    assert site.value("select reason from etl.error_rows") == "n: 'x' does not fit integer"
    assert traces(site, *CLEAR) == set()

    site.source(f"delete from p where id = 4; update p set ssn = '{CY}' where id = 2")
    site.source("update p set born = '1990-07-15' where id = 1")
    night = site.run()
    assert (night.counts("s.p"), night.load("s.p").method) == ((0, 1, 0), "checksum")
    assert site.run().load("s.p").rows_read == 0
    assert marq(site, "verify").status == 0

    monkeypatch.setenv("MASK_KEY", "another")
    assert "`mask_key` is not the key" in site.attempt("s.p").errors
    monkeypatch.setenv("MASK_KEY", KEY)
    assert "cannot be undone" in stage(site, mask={"ssn": "hash"}).attempt("s.p").errors
    assert traces(site, *CLEAR, KEY) == set()


@pytest.mark.slow_on_postgres
def test_no_stored_hash_is_one_that_a_guess_could_give(site, monkeypatch):
    """Whoever guesses can load the guess with any other key, or none."""
    people(site)
    select, seen = "select ssn, n from p where id = 1", []
    for name, key, mask in (("a", KEY, "hash"), ("b", "another", "hash"), ("c", KEY, None)):
        monkeypatch.setenv("MASK_KEY", key)
        site.stage(f"s.{name}", select, "ssn", mask=mask and {"ssn": mask})
        site.run(f"s.{name}")
        seen += site.rows(f"select sys_hash_id, sys_key_hash, sys_row_hash from s.{name}")[0]
    assert len(set(seen) - {None}) == 9


@pytest.mark.slow_on_postgres
@pytest.mark.parametrize(
    "header", [{"where": "id < 9"}, {"compare": "window", "year": "born", "delete_log": "select ssn from gone"}]
)
def test_deletes_are_found_under_a_masked_key(site, header):
    people(site, key="ssn", mask={"ssn": "hash"}, **header).source("create table gone (ssn varchar(9))")
    site.run()
    site.source(f"delete from p where id = 2; insert into gone values ('{BOB}'), ('{ADA}')")
    with site.engine() as engine:
        assert [probe.gone for _, probe in probes(engine, "SRC", [engine.project.table("s.p")])] == [1]
    assert site.run().counts("s.p") == (0, 0, 1)
    assert hashed(BOB) in site.value("select row_key from etl.deleted_keys")
    assert traces(site, ADA, BOB) == set()


@pytest.mark.parametrize("site", [pytest.param("duckdb", marks=pytest.mark.promise), *ON_SERVERS], indirect=True)
@pytest.mark.slow_on_postgres
def test_a_mask_added_later_reaches_the_past_and_opens_no_version(site, marq):
    people(site, key="ssn", indexes=[["card"]], checks={"all": "select ssn from s.p"})
    site.model("m.dim_p", "select ssn, born, 'c' || cast(card as varchar) as c from s.p", "dimension", key="ssn")
    site.model("m.f", "select id, ssn from s.p", key="id", export="f.csv")
    site.model("m.v", "select ssn, id from m.f", "view")
    site.model("m.g", "select id from m.v", key="id")
    site.source(f"insert into p values (4, '{CY}', 4111222233334444, '1990-07-14', 'x')")
    site.run()
    assert marq(site, "freeze", "z", "--as-of", site.now).status == 0
    site.source("delete from p where id = 1; update p set n = '9' where id = 2")
    site.run()
    history = "select id, n, psa_valid_from, psa_valid_to from s_psa.p"
    versions, numbers = site.bag(history), dict(site.rows("select ssn, p_key from m.dim_p where ssn is not null"))

    night = stage(site, key="ssn", indexes=[["card"]], mask=MASKS).run()
    assert (night.counts("s.p"), site.bag(history)) == ((0, 0, 0), versions)
    assert dict(site.rows("select ssn, p_key from m.dim_p where ssn is not null")) == {
        hashed(ssn): number for ssn, number in numbers.items()
    }
    assert site.rows("select ssn, card, born from s_psa.p where id = 1") == [(hashed(ADA), "4444", date(1990, 1, 1))]
    assert site.rows("select sys_hash_id, sys_key_hash, sys_row_hash from s.p where id = 1") == [(None, None, None)]
    assert site.value("select count(*) from etl.error_rows") == 1
    assert traces(site, *CLEAR) == {"z_m.dim_p"}
    assert "z_m.dim_p keeps what was computed from the clear values, in c." in " ".join(night.load("s.p").warnings)
    assert marq(site, "verify").status == 0


def test_a_files_bad_lines_and_errors_show_no_masked_value(embedded):
    site = embedded
    site.sources = {"SRC": {"path": "extracts"}}
    (site.root / "extracts").mkdir()
    (site.root / "extracts/p.csv").write_text(
        f"id,name,ssn,born\n1,Ada,{ADA},1990-07-14\n2,Bob,Jr,{BOB},1990-07-14\n3,Cy,{CY},1990-07-14x\n"
        f"4,Di,{CY}x,1990-07-14\n"
    )
    masks, types = {"nid": "last4", "born": "year"}, {"born": "date", "nid": "bigint"}
    site.stage("s.p", "select id, name, ssn as nid, born from p", mask=masks, types=types)
    site.stage("s.q", "select id, cast(ssn || name as integer) as nid from p", mask={"nid": "last4"})
    site.stage("s.r", "select id, born from p", mask={"born": "year"})
    night = site.attempt()
    assert site.rows("select id, nid, born from s.p") == [("1", "1120", date(1990, 1, 1))]
    assert site.value("select count(*) from etl.error_rows") == 3
    assert "'***'" in night["s.q"].error
    assert 'Add born = "date" under [types]' in night["s.r"].error
    assert traces(site, *CLEAR) == set(), stored_texts(site)


@pytest.mark.promise
def test_a_variable_from_the_environment_is_hidden(embedded, marq, monkeypatch):
    site = embedded
    monkeypatch.setenv("SALT", "pep'per9")
    site.settings = '[vars]\nsalt = "${SALT}"'
    site.source("create table t as select 1 as id, 'v' as v")
    site.stage("s.t", "select id, v from t", checks={"c": "select $salt as salt from s.t"})
    site.stage("s.u", "select id, $salt || v as h from t", types={"h": "integer"})
    site.model("m.h", "select id, ($salt || v)::int as h from s.t", key="id")
    assert "***v" in site.attempt().errors
    assert traces(site, "per9") == set()
    assert "'***'" in marq(site, "render", "m.h").out
