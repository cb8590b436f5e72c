import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from marq_assets_tests.orchestration.payroll import FIRST_TAG, LAST_TAG, NOT_NEGATIVE, YEARS, key, span
from marq_assets_tests.shipped.sites import Shipped

CHICAGO = ZoneInfo("America/Chicago")
_LOAD_WITH_NO_DRIVER = """
import sys
sys.modules.update(pyodbc=None)  # importing it fails, as it does with no ODBC library
sys.addaudithook(lambda event, arguments: event == "socket.connect" and sys.exit("It connected."))
import dagster
from marq_assets.definitions import defs
dagster.Definitions.validate_loadable(defs)
print(len(defs.resolve_all_asset_specs()), "oracledb" in sys.modules)
"""


def test_the_shipped_graph_loads_with_no_connection_password_or_odbc_library(tmp_path):
    warehouse = "mssql+pyodbc://marq:${NOT_SET}@127.0.0.1/dw?driver=ODBC+Driver+18+for+SQL+Server"
    site = Shipped(tmp_path, {"PS": ["hcm", "campus", "ifs", "fscm"]}, 2020, "2020-01-01", warehouse)
    site.sources["PS"]["url"] = "oracle+oracledb://etl:${NOT_SET}@127.0.0.1/?service_name=HR"
    made = set(site.project.root.iterdir())
    loaded = subprocess.run([sys.executable, "-c", _LOAD_WITH_NO_DRIVER], cwd=tmp_path, capture_output=True, text=True)
    assert (loaded.stdout.split(), loaded.stderr) == ([str(len(list(tmp_path.glob("sql/*/*.sql")))), "False"], "")
    assert set(tmp_path.iterdir()) == made


def test_names(payroll):
    defs = payroll.defs
    repository, specs = defs.get_repository_def(), defs.resolve_all_asset_specs()
    assert {"warehouse", "source_src"} <= set(defs.resources)
    assert {job.name for job in defs.jobs} == {"incremental", "full", "prune_logs", "verify"}
    assert {s.name: (s.job_name, s.default_status.value) for s in repository.schedule_defs} == {
        "nightly": ("incremental", "STOPPED"),
        "friday_full": ("full", "STOPPED"),
    }
    assert [(s.name, s.minimum_interval_seconds, s.default_status.value) for s in repository.sensor_defs] == [
        ("deletes_src", 900, "STOPPED")
    ]
    assert {spec.key: {dep.asset_key for dep in spec.deps} for spec in specs} == {
        key("src.dept"): set(),
        key("src.pay"): set(),
        key("dm.dim_dept"): {key("src.dept")},
        key("dm.fact_pay"): {key("src.pay"), key("dm.dim_dept")},
    }
    assert all(spec.partitions_def.get_partition_keys() == list(map(str, YEARS)) for spec in specs)
    assert all(asset.backfill_policy == dg.BackfillPolicy.single_run() for asset in defs.assets)


def test_what_the_ui_is_told_of_a_table(payroll):
    fact = payroll.defs.resolve_assets_def(key("dm.fact_pay")).get_asset_spec()
    assert (fact.group_name, list(fact.owners), fact.kinds) == ("dm", ["team:payroll"], {"duckdb", "fact"})
    assert fact.description.startswith("What was paid.")
    assert "amount * 100 as cents" in fact.description
    (reference,) = fact.metadata["dagster/code_references"].code_references
    assert reference.file_path == str(payroll.root / "sql/dm/fact_pay.sql")
    assert {c.name: c.description for c in fact.metadata["dagster/column_schema"].columns}["cents"] == "In hundredths"
    assert lineage(payroll, "dm.fact_pay")["dept_key"] == {"src.pay.dept", "dm.dim_dept.dept_key"}
    assert {"column": "cents", "comes from": "src.pay.amount"} in [
        r.data for r in fact.metadata["column lineage"].records
    ]


def test_every_column_is_described(payroll):
    payroll.stage("src.dept", "select id, -- Number\n name -- As printed\nfrom dept")
    payroll.model("dm.pay", "select cents, dept_key, id from dm.fact_pay", "view")
    columns = {
        spec.key: {c.name: c.description for c in spec.metadata["dagster/column_schema"].columns}
        for spec in payroll.defs.resolve_all_asset_specs()
    }
    assert all(columns[key("src.dept")].values())
    assert all(columns[key("dm.dim_dept")].values())
    assert columns[key("dm.dim_dept")]["name"] == "As printed"
    assert {name for name, meaning in columns[key("dm.fact_pay")].items() if not meaning} == {"id", "dept", "paid"}
    assert columns[key("dm.pay")]["cents"] == "In hundredths"
    assert columns[key("dm.pay")]["dept_key"].startswith("Key of dm.dim_dept for dept")


def test_the_code_version_follows_the_file(payroll):
    def versions():
        return {spec.key: spec.code_version for spec in payroll.defs.resolve_all_asset_specs()}

    before = versions()
    payroll.model("dm.dim_dept", "select id, upper(name) as name from src.dept", kind="dimension", key=["id"])
    assert [name for name, version in versions().items() if version != before[name]] == [key("dm.dim_dept")]


def lineage(site, table):
    metadata = site.defs.resolve_assets_def(key(table)).get_asset_spec().metadata
    by_column = metadata["dagster/column_lineage"].deps_by_column
    return {name: {".".join([*d.asset_key.path, d.column_name]) for d in deps} for name, deps in by_column.items()}


@pytest.mark.parametrize(
    ("select", "origins"),
    [
        ("select p.id, name as x from src.pay as p join src.dept as d on d.id = dept", {"dept.name"}),
        ("with c as (select id, amount + dept as y from src.pay) select id, y as x from c", {"pay.amount", "pay.dept"}),
        ("select id, amount as x from src.pay union all select id, id from src.dept", {"pay.amount", "dept.id"}),
        ("select id, (select max(name) from src.dept) as x from src.pay", {"dept.name"}),
        ("select id, sum(amount) over w as x from src.pay window w as (partition by dept)", {"pay.amount", "pay.dept"}),
        ("select * from (select id, amount as x from src_psa.pay) as t", {"pay.amount"}),
    ],
)
def test_column_lineage(payroll, select, origins):
    payroll.model("dm.other", select, key=["id"])
    assert lineage(payroll, "dm.other")["x"] == {f"src.{origin}" for origin in origins}


def test_checks_need_no_code(payroll):
    payroll.stage_pay(checks=NOT_NEGATIVE)
    checks = [spec for asset in payroll.defs.assets for spec in asset.check_specs]
    staged = {"unique_key", "row_count", "rejected_rows", "schema_drift", "freshness", "volume", "history_intervals"}
    assert {c.name for c in checks if c.asset_key == key("src.pay")} == {*staged, "not_negative"}
    assert {c.name for c in checks if c.asset_key == key("src.pay") and c.blocking} == {"unique_key", "not_negative"}
    of_fact = {c.name for c in checks if c.asset_key == key("dm.fact_pay")}
    assert of_fact == {"unique_key", "upstream_years", "unknown_members", "orphans"}


def test_each_night_of_a_year_has_one_run_at_nine_in_the_projects_zone(payroll):
    payroll.settings = 'timezone = "America/Chicago"'
    start, end = datetime(2025, 1, 1, tzinfo=CHICAGO), datetime(2026, 1, 1, tzinfo=CHICAGO)
    ticks = [
        (tick.astimezone(CHICAGO).replace(tzinfo=None), schedule.job_name)
        for schedule in payroll.defs.schedules
        for tick in takewhile(
            lambda tick: tick < end,
            schedule_execution_time_iterator(start.timestamp(), schedule.cron_schedule, schedule.execution_timezone),
        )
    ]
    nights = (datetime(2025, 1, 1, 21) + timedelta(days=day) for day in range(365))
    assert sorted(ticks) == [(night, "full" if f"{night:%a}" == "Fri" else "incremental") for night in nights]


@pytest.mark.parametrize("name", ["nightly", "friday_full"])
@pytest.mark.parametrize(
    ("zone", "tick", "last"),
    [
        ("America/Chicago", datetime(2041, 1, 1, 3, tzinfo=UTC), 2040),  # still New Year's Eve there
        ("America/Chicago", datetime(2041, 1, 1, 21, tzinfo=CHICAGO), 2041),
        ("Pacific/Auckland", datetime(2040, 12, 31, 12, tzinfo=UTC), 2041),
    ],
)
def test_a_tick_covers_all_years_up_to_its_own(payroll, name, zone, tick, last):
    payroll.settings = f'timezone = "{zone}"'
    defs = payroll.defs
    with dg.build_schedule_context(scheduled_execution_time=tick, repository_def=defs.get_repository_def()) as context:
        (request,) = defs.resolve_schedule_def(name).evaluate_tick(context).run_requests
    assert (request.tags[FIRST_TAG], request.tags[LAST_TAG]) == (str(YEARS[0]), str(last))


def test_a_tick_that_is_tried_out_has_no_time(payroll):
    request = payroll.defs.resolve_schedule_def("nightly")(dg.build_schedule_context())
    assert request.tags == span(YEARS[0], YEARS[-1])


def test_the_launchpad_is_typed(payroll):
    job = payroll.defs.resolve_job_def("incremental")

    def validated(**options):
        return dg.validate_run_config(job, {"resources": {"options": {"config": options}}})

    chosen = {"full": True, "allow_deletes": True, "refresh_days": 30, "year_cutoff": 2020}
    assert chosen.items() <= validated(**chosen)["resources"]["options"]["config"].items()
    for wrong in ({"refresh_days": "a week"}, {"full": "yes"}, {"alow_deletes": True}):
        with pytest.raises(dg.DagsterInvalidConfigError):
            validated(**wrong)
