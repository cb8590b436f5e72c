"""The jobs, driven by Dagster's own calls."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import dagster as dg
import pytest
import yaml

from marq_assets.orchestration.pruning import prune_runs
from marq_assets.orchestration.selection import select
from marq_assets_tests.orchestration.payroll import NOT_NEGATIVE, ROWS, YEARS, failure, key, span

ALL = span(YEARS[0], YEARS[-1])


def test_a_partition_loads_its_year_alone(payroll):
    assert payroll.execute(partition_key=str(YEARS[1])).success
    assert payroll.ids("dm.fact_pay") == payroll.ids("src.pay") == set(range(1, ROWS + 1, 4))


def test_a_run_that_names_no_year_covers_all(payroll, instance):
    assert failure(payroll.execute(instance=instance)) == ""
    assert len(payroll.ids("dm.fact_pay")) == ROWS
    assert instance.get_materialized_partitions(key("dm.fact_pay")) == set(map(str, YEARS))


def test_backfills_in_any_order_give_the_warehouse_of_one_run(payroll, loaded, instance):
    for first, last in ((3, 3), (0, 0), (1, 2)):
        assert payroll.execute(tags=span(YEARS[first], YEARS[last]), instance=instance).success
    for query in (
        "select id, dept, paid, amount, sys_hash_id from src.pay",
        "select id, amount, psa_valid_to from src_psa.pay",
        "select f.id, paid, cents, name from dm.fact_pay as f join dm.dim_dept using (dept_key)",
    ):
        assert payroll.bag(query) == loaded.bag(query)
        assert loaded.bag(query).total() == ROWS
    assert instance.get_materialized_partitions(key("dm.fact_pay")) == set(map(str, YEARS))


def test_each_year_has_its_own_figures(loaded):
    loaded.source("delete from pay where id in (1, 5); update pay set amount = 0 where id = 2")
    loaded.source(f"insert into pay values (999, 1, date '{YEARS[3]}-01-01', 1)")
    result = loaded.execute(tables=["src.pay", "dm.fact_pay"], tags=ALL)
    for step in ("dm__fact_pay", "src__pay"):
        events = result.asset_materializations_for_node(step)
        names = ("dagster/partition_row_count", "inserted", "updated", "deleted")
        figures = {int(event.partition): [event.metadata[name].value for name in names] for event in events}
        assert figures == dict(zip(YEARS, ([100, 0, 0, 0], [98, 0, 0, 2], [100, 0, 1, 0], [101, 1, 0, 0]), strict=True))
    whole_run = [events[0].metadata[name].value for name in ("run_updated", "run_deleted", "dagster/row_count")]
    assert whole_run == [1, 2, 399]
    (schema,) = (e.metadata["dagster/column_schema"].value for e in events if "dagster/column_schema" in e.metadata)
    assert {column.name: column.type for column in schema.columns}["paid"] == "date"


@pytest.mark.parametrize("tags", [span(YEARS[2], YEARS[0]), span(YEARS[0], YEARS[-1] + 3)])
def test_years_that_dagster_lets_through_are_refused(payroll, tags):
    result = payroll.execute(tables=["src.pay"], tags=tags)
    assert not result.success
    assert "year" in failure(result)
    assert not (payroll.root / "warehouse.duckdb").exists()


def test_a_failed_check_shows_its_rows_and_holds_back_later_runs_too(loaded):
    loaded.stage_pay(checks=NOT_NEGATIVE)
    loaded.source("update pay set amount = -amount where id in (7, 8)")
    result = loaded.execute(tags=ALL)
    (check,) = (check for check in result.get_asset_check_evaluations() if not check.passed)
    assert (check.check_name, check.severity.value, check.metadata["failures"].value) == ("not_negative", "ERROR", 2)
    assert sorted(tuple(row.data.values()) for row in check.metadata["sample"].records) == [("7", "-70"), ("8", "-80")]
    assert {event.step_key for event in result.get_step_success_events()} == {"src__dept", "dm__dim_dept"}
    assert result.asset_materializations_for_node("src__pay") == []  # or a backfill would count as a success
    assert failure(result).startswith("src.pay: the check `not_negative` failed.")

    later = loaded.execute(tables=["dm.fact_pay"], tags=ALL)
    assert "`not_negative` of src.pay" in failure(later)
    assert loaded.ids("dm.fact_pay where cents < 0") == set()

    loaded.source("update pay set amount = 1 where id in (7, 8)")
    assert loaded.execute(tags=ALL).success
    assert loaded.ids("dm.fact_pay where cents = 100") == {7, 8}


def test_a_missing_optional_table_stops_nothing(loaded):
    loaded.stage("src.dept", "select id, name from dept", optional=True)
    loaded.source("drop table dept")
    result = loaded.execute(partition_key=str(YEARS[0]))
    assert len(result.get_step_success_events()) == 4
    assert [c.check_name for c in result.get_asset_check_evaluations() if not c.passed] == ["source_present"]


def test_an_external_table_has_no_step_and_its_readers_follow_it(payroll):
    payroll.edit("create schema ext; create table ext.rate as select 1 as id, 5 as rate")
    payroll.model("ext.rate", "select id, rate from ext.rate", "external")
    payroll.model("dm.rate", "select id, rate from ext.rate", key="id")
    assert not payroll.defs.resolve_asset_graph().get(key("ext.rate")).is_executable
    assert list(map(str, select(payroll.project, "ext/rate*"))) == ["ext.rate", "dm.rate"]
    for rate in (6, 7):
        payroll.edit(f"update ext.rate set rate = {rate}")
        assert payroll.execute(tables=["dm.rate"], partition_key=str(YEARS[0])).success
        assert payroll.value("select rate from dm.rate") == rate


def test_the_launchpad_lets_deletes_through(loaded):
    loaded.source("delete from pay where id > 200")
    assert "`allow_deletes: true`" in failure(loaded.execute(tables=["src.pay"]))
    assert loaded.execute(tables=["src.pay"], options={"allow_deletes": True}).success
    assert loaded.ids("src.pay where stage_deleteflag = 0") == set(range(1, 201))


@pytest.mark.parametrize(
    ("job", "options", "read"),
    [
        ("incremental", {}, 0),
        ("full", {}, ROWS),
        ("incremental", {"full": True}, ROWS),
        ("full", {"year_cutoff": YEARS[-1]}, ROWS // 4),
    ],
)
def test_what_a_run_reads(loaded, job, options, read):
    run_id = loaded.execute(job, ["src.pay"], options).run_id
    assert loaded.rows(f"select rows_read from etl.load_log where run_id = '{run_id}'") == [(read,)]


def test_the_launchpad_widens_the_stamp_window(payroll):
    payroll.source("create table note as select 1 as id, 'old' as body, current_date - 20 as stamp")
    payroll.stage("src.note", "select id, body, stamp from note", changed_at="stamp", compare="keys")
    payroll.load("src.note")
    payroll.source("update note set body = 'new'")
    for options, body in (({}, "old"), ({"refresh_days": 30}, "new")):
        assert payroll.execute(tables=["src.note"], options=options).success
        assert payroll.value("select body from src.note") == body


def test_verify_names_what_differs_and_how_to_repair_it(loaded):
    assert loaded.execute("verify").success
    loaded.edit("update dm.fact_pay set cents = 1 where id = 9")
    loaded.edit("update src.pay set amount = 1 where id = 8")
    found = loaded.execute("verify")
    told = failure(found)
    assert all(words in told for words in ("dm.fact_pay", "1 changed", "marq run --full"))
    assert loaded.execute("verify", run_config={"ops": {"compare_tables": {"config": {"select": "src.dept"}}}}).success
    link = found.get_step_failure_events()[0].step_failure_data.user_failure_data.metadata["repair"].url
    assert loaded.execute("verify", run_config=yaml.safe_load(unquote(link.partition("config=")[2]))).success
    assert loaded.rows("select cents from dm.fact_pay where id in (8, 9) order by id") == [(8000,), (9000,)]


def test_pruning_leaves_history_and_pending_work(loaded):
    for id_ in (1, 2, 3):
        loaded.source(f"delete from pay where id = {id_}")
        loaded.load("src.pay")
    kept = ("select * from src_psa.pay", "select * from etl.deleted_keys")
    before, loads = list(map(loaded.bag, kept)), "select deleted from etl.load_log where table_name = 'src.pay'"
    loaded.edit("update etl.load_log set finished_at = finished_at - interval 30 day")
    assert loaded.execute("prune_logs").success
    assert len(loaded.rows(loads)) == 4
    config = {"ops": {"remove_old_logs": {"config": {"keep_logs_days": 29}}}}
    assert loaded.execute("prune_logs", run_config=config).success
    assert sorted(loaded.rows(loads)) == [(0,), (1,)]  # the first and the last
    assert list(map(loaded.bag, kept)) == before
    assert loaded.load().counts("dm.fact_pay") == (0, 0, 3)


def test_pruning_keeps_the_runs_by_which_the_ui_knows_a_year_loaded(payroll, instance):
    years = map(str, (YEARS[0], YEARS[1], YEARS[1]))
    runs = [payroll.execute(tables=["src.pay"], partition_key=year, instance=instance).run_id for year in years]
    assert prune_runs(payroll.project, instance, datetime.now(UTC) - timedelta(days=1)) == 0
    assert prune_runs(payroll.project, instance, datetime.now(UTC) + timedelta(days=1)) == 1
    assert set(instance.get_run_ids()) == {runs[0], runs[2]}


def test_materialize_takes_the_assets_and_resources(payroll):
    defs = payroll.defs
    result = dg.materialize(defs.assets, resources=defs.resources, partition_key=str(YEARS[0]), selection="src/pay")
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [key("src.pay")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "rows"),
    [
        (["asset", "materialize", "--select", "*dm/fact_pay", "--partition", str(YEARS[0])], ROWS // 4),
        (["job", "execute", "--job", "full"], ROWS),
    ],
)
def test_dagsters_own_commands(payroll, command, rows):
    call = [sys.executable, "-m", "dagster", *command, "--module-name", "marq_assets.definitions"]
    ended = subprocess.run(call, cwd=payroll.project.root, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert len(payroll.ids("dm.fact_pay")) == rows
