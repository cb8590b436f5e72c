"""`marq doctor --selftest` passes where marq's assumptions hold, and names each one that does not."""

import json

import pytest
from sqlglot import exp

from marq_assets.analysis.rendering.constructs import EVERYWHERE
from marq_assets.onboarding.doctor.selftest.functions import FUNCTIONS
from marq_assets.onboarding.doctor.selftest.source import try_source
from marq_assets.project.queries import parse_query
from marq_assets_tests.harness import Site
from marq_assets_tests.servers import wire
from marq_assets_tests.sources.conftest import _fake_oracle, fake_oracle
from marq_assets_tests.sources.fake_oracle import FUNCTIONS as ORACLES_FUNCTIONS
from marq_assets_tests.sources.fake_oracle import oracle_error

__all__ = ["_fake_oracle", "fake_oracle", "wire"]
SCHEMAS = "select schema_name from information_schema.schemata where schema_name not like 'pg%'"


def problems(findings):
    return "\n".join(finding.message for finding in findings if finding.level != "ok")


def at_source(site):
    findings = list(try_source(site.project, "SRC", site.root / "probes"))
    assert len(findings) >= 3, findings
    return problems(findings)


def whole(site, marq):
    status, out, _ = marq(site, "doctor", "--selftest", "--json")
    findings = json.loads(out)
    failed = "\n".join(finding["message"] for finding in findings if finding["level"] != "ok")
    assert status == bool(failed)
    return findings, failed


def test_every_function_that_is_rendered_for_sources_is_tried():
    tried = {type(node) for functions in FUNCTIONS.values() for node in parse_query(functions.select(), "test").walk()}
    rendered = {construct for construct in EVERYWHERE if issubclass(construct, exp.Func)}
    assert rendered - tried == {exp.Grouping}


def test_a_duckdb_source_passes(embedded):
    embedded.source("create table t (id int)")
    assert at_source(embedded) == ""


@pytest.mark.slow
def test_duckdb_passes_and_its_warehouse_is_not_touched(embedded, marq):
    embedded.source("create table t (id int)")
    findings, failed = whole(embedded, marq)
    assert (failed, len(findings), list(embedded.root.glob("warehouse*"))) == ("", 11, [])


@pytest.mark.promise
def test_postgres_passes_and_nothing_is_left_even_of_an_earlier_selftest(postgres, tmp_path, marq):
    url = postgres.new_database()
    site = Site(tmp_path, warehouse=url, source=url)
    before = site.source(SCHEMAS)
    site.source("create schema marq_selftest_trial; create table marq_selftest_trial.selftest_pay (stray int)")
    findings, failed = whole(site, marq)
    assert (failed, len(findings), site.source(SCHEMAS)) == ("", 13, before)


@pytest.mark.slow
@pytest.mark.parametrize("through", ["stand_in", "wire"])
def test_the_sql_server_stand_in_passes(request, through, marq):
    site = request.getfixturevalue(through)
    site.server.ignores_case, site.sources["SRC"]["url"] = True, site.warehouse_url
    before = site.server.sql(SCHEMAS)
    findings, failed = whole(site, marq)
    assert (failed, len(findings), site.server.sql(SCHEMAS)) == ("", 13, before)


@pytest.mark.slow
def test_a_warehouse_that_is_wrong_on_purpose_fails(stand_in, marq):
    stand_in.source("create table t (id int)")
    stand_in.server.sql("create or replace function eomonth(a timestamp) returns date language sql return a::date")
    _, failed = whole(stand_in, marq)
    assert failed.count("\n") == 1 and "`last_day(e)` gave (2021-03-01, 2023-12-31, NULL)" in failed


@pytest.mark.promise
def test_the_oracle_stand_in_passes_until_it_is_wrong_on_purpose(fake_oracle, tmp_path, monkeypatch):
    site = Site(tmp_path, source=fake_oracle.url)
    assert at_source(site) == ""
    monkeypatch.setitem(ORACLES_FUNCTIONS, "standard_hash(v, method)", "sha256(left(v::varchar, 12))")
    monkeypatch.setitem(ORACLES_FUNCTIONS, "instr(v, part)", "0")
    failed = at_source(site)
    assert "number(18): values that differ have one hash" in failed
    assert "`strpos(s, 'c')` gave (0, 0, 0), and DuckDB (4, 3, NULL)" in failed


def test_the_report_names_no_host_login_or_password_and_signs_in_once(fake_oracle, tmp_path, marq, monkeypatch):
    refusal = oracle_error("ORA-01017: etl/s3cret-word is denied at fake.invalid (10.1.2.3), service HRPRD")
    monkeypatch.setattr(fake_oracle.connect, "side_effect", refusal)
    monkeypatch.setattr("marq_assets.onboarding.doctor.selftest.WarehouseTrial.findings", lambda _: [])
    fake_oracle.connect.reset_mock()
    _, failed = whole(Site(tmp_path, source=fake_oracle.url), marq)
    assert "ORA-01017: ***/*** is denied at *** (***), service ***" in failed
    fake_oracle.connect.assert_called_once()
