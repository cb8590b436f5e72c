"""Does what docs/tutorial.md says, block by block."""

import re
import shlex
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pytest

from marq_assets_tests.onboarding.samples import load_oracle_hr, rows_of

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.DOTALL)


def follow(folder, url, monkeypatch, skipping=None):
    """Yields what each command printed, and what the tutorial shows for it."""
    monkeypatch.chdir(folder)
    monkeypatch.delenv("MARQ_PROJECT", raising=False)
    for lead_in, language, text in BLOCK.findall(TUTORIAL):
        if language == "console":
            for step in re.split(r"(?m)^\$ ", text)[1:]:
                command, _, shown = step.partition("\n")
                if not (skipping and skipping in command):
                    yield run(shlex.split(command), url, monkeypatch), shown
        else:
            path = Path(re.fullmatch(r".*`(.+)`:", lead_in)[1])
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(text)


def run(words, url, monkeypatch):
    match words:
        case ["marq", *arguments]:
            done = subprocess.run([sys.executable, "-m", "marq_assets.cli", *arguments], capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout
        case ["cat", path]:
            return Path(path).read_text(encoding="utf-8")
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["export", setting]:
            monkeypatch.setenv(setting.partition("=")[0], url)
        case ["psql", "$HR_URL", "-q", option, value]:
            with psycopg.connect(url) as connection:
                connection.execute(Path(value).read_text() if option == "-f" else value)
        case _:
            pytest.fail(f"the tutorial has a command that this test cannot run: {words}")
    return ""


@pytest.mark.slow
def test_each_command_prints_what_the_tutorial_shows(tmp_path, postgres, monkeypatch):
    steps = list(follow(tmp_path, postgres.new_database(), monkeypatch))
    assert len(steps) == TUTORIAL.count("\n$ ")
    for printed, shown in steps:
        assert shown in printed


@pytest.mark.slow
def test_the_star_on_oracles_hr_sample(tmp_path, postgres, monkeypatch):
    load_oracle_hr(url := postgres.new_database())
    list(follow(tmp_path, url, monkeypatch, skipping="hr.sql"))
    names = {row["department_id"]: row["department_name"] for row in rows_of("oracle_hr/departments.csv")}
    expected = Counter()
    for row in rows_of("oracle_hr/employees.csv"):
        if row["employee_id"] != "103":
            expected[names.get(row["department_id"])] += Decimal(row["salary"]) + 500 * (row["employee_id"] == "101")
    with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
        assert (
            dict(warehouse.execute("select department_name, salaries from dm.department_cost").fetchall()) == expected
        )
