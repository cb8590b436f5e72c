import subprocess
import sys
from datetime import date

import duckdb
import pytest

from marq_assets.demo import university
from marq_assets.demo.folder import DemoFolder
from marq_assets.project.errors import ProjectError
from marq_assets.project.loader import load_project
from marq_assets.project.project import utc_now

DAY = date(2025, 3, 1)


def marq(*arguments):
    done = subprocess.run([sys.executable, "-m", "marq_assets.cli", *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.promise
def test_the_demo_tells_what_its_sources_hold(tmp_path):
    story = marq("demo", tmp_path, "--employees", 40, "--nights", 1)
    today = university.current_day(tmp_path / "sources")
    assert (utc_now().date() - today).days in (0, 1)  # midnight may pass meanwhile

    headcount = 0
    for source in ("univ", "hosp"):
        with duckdb.connect(tmp_path / "sources" / f"{source}.duckdb", read_only=True) as connection:
            ((people,),) = connection.sql(
                f"""select count(distinct emplid) from (
                    from sysadm.ps_job where effdt <= last_day(date '{today}')
                    qualify row_number() over (partition by emplid, empl_rcd order by effdt desc, effseq desc) = 1
                ) where hr_status = 'A' and per_org = 'EMP'"""
            ).fetchall()
        headcount += people
    this_year = next(line.split() for line in story.splitlines() if line.startswith(f"{today.year} "))
    assert int(this_year[3]) == headcount
    assert "Hard deletes" in story and str(tmp_path / "report.html") in story
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")

    loaded = (tmp_path / "warehouse.duckdb").read_bytes()
    marq("demo", tmp_path, "--advance", 2)
    assert (university.current_day(tmp_path / "sources") - today).days == 2
    assert (tmp_path / "warehouse.duckdb").read_bytes() == loaded


def test_a_second_demo_clears_only_what_the_first_generated(tmp_path):
    folder = DemoFolder(tmp_path)
    folder.start_afresh(DAY, None)
    for name in ("sources/univ.duckdb", "warehouse.duckdb", "sql/dm/mine.sql"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    folder.start_afresh(DAY, None)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["marq.toml", "mine.sql"]


def test_a_folder_that_is_not_a_demo_is_left_alone(tmp_path):
    DemoFolder(tmp_path).start_afresh(DAY, None)
    (tmp_path / "warehouse.duckdb").touch()
    with (tmp_path / "marq.toml").open("a") as settings:
        settings.write('[sources.REAL]\nurl = "duckdb:///real.duckdb"\n')
    with pytest.raises(ProjectError, match="not a demo's"):
        DemoFolder(tmp_path).start_afresh(DAY, None)
    assert (tmp_path / "warehouse.duckdb").exists()


def test_a_loaded_warehouse_is_refused(embedded, tmp_path):
    embedded.model("dw.t", "select 1 as id", key="id")
    embedded.run()
    with pytest.raises(ProjectError, match="has loaded that warehouse before"):
        DemoFolder(tmp_path / "demo").start_afresh(DAY, f"duckdb:///{embedded.root / 'warehouse.duckdb'}")


def test_the_warehouses_password_goes_to_the_env_file(postgres, tmp_path):
    url = postgres.new_database().replace("@", ":s3cret%40word@")
    DemoFolder(tmp_path).start_afresh(DAY, url)
    project = load_project(tmp_path)
    assert "s3cret" not in (tmp_path / "marq.toml").read_text()
    assert project.environment.expand_url(project.settings.warehouse.url) == url
