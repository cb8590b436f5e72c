import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from importlib.metadata import version

import pytest
import typer

from marq_assets.cli import main as frame
from marq_assets.cli.common import ProjectOption, open_project
from marq_assets.cli.output import print_table, say, to_json
from marq_assets.project.errors import ProjectError, TableError
from marq_assets.project.names import TableName
from marq_assets.project.secrets import keep_secret


@pytest.fixture
def call(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            frame.main(list(map(str, arguments)))
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def as_command(monkeypatch):
    monkeypatch.setattr(frame.app, "registered_commands", [])
    return frame.app.command("probe")


def test_help_imports_nothing_heavy():
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); import marq_assets.cli.__main__"
    printed = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True)
    heavy = {"dagster", "duckdb", "polars", "pyarrow", "pydantic", "sqlalchemy", "sqlglot", "jinja2"}
    assert "Examples:" in printed.stdout
    assert not heavy & set(printed.stdout.split())


@pytest.mark.parametrize("command", typer.main.get_command(frame.app).commands)
def test_every_command_has_help_with_an_example(call, command):
    status, out, _ = call(command, "--help")
    assert status == 0
    assert f"marq {command}" in out.partition("Examples:")[2]


def test_version(call):
    assert call("--version") == (0, f"marq {version('marq')}\n", "")


def test_the_shell_completes_commands():
    asked = {"_MARQ_COMPLETE": "complete_bash", "COMP_WORDS": "marq ini", "COMP_CWORD": "1"}
    command = [sys.executable, "-m", "marq_assets.cli"]
    assert subprocess.run(command, env=os.environ | asked, capture_output=True, text=True).stdout.split() == ["init"]


@pytest.mark.parametrize("arguments", [["inti"], ["init"], ["init", "x", "--nope"], []])
def test_a_wrong_call_exits_2(call, arguments):
    status, _, err = call(*arguments)
    assert (status, "Usage: marq" in err) == (2, True)


def test_the_project_is_named_after_or_before_the_command_or_in_the_environment(
    call, as_command, tmp_path, monkeypatch
):
    @as_command
    def probe(project: ProjectOption = None):
        say(open_project(project).root.name)

    for name in ("here", "environment", "before", "after"):
        call("init", tmp_path / name, "--empty")
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.delenv("MARQ_PROJECT", raising=False)
    assert call("probe")[1] == "here\n"
    monkeypatch.setenv("MARQ_PROJECT", "../environment")
    assert call("probe")[1] == "environment\n"
    assert call("--project", "../before", "probe")[1] == "before\n"
    assert call("--project", "../before", "probe", "--project", "../after")[1] == "after\n"


@pytest.mark.parametrize(("error", "status"), [(TableError, 1), (ProjectError, 2)])
def test_an_expected_error_is_one_message(call, as_command, error, status):
    @as_command
    def probe():
        raise error("[red]no[/red] \x1b[2J")

    assert call("probe") == (status, "", "Error: [red]no[/red] \\x1b[2J\n")


def test_an_unexpected_error_shows_no_password_and_no_variable(call, as_command):
    keep_secret("hunter" + "22")

    @as_command
    def probe():
        salary = 12345 * 2
        raise RuntimeError("signing in with hunter" + "22", salary > 0)

    status, _, err = call("probe")
    assert status == 1
    assert "signing in with ***" in err
    assert "hunter22" not in err
    assert "24690" not in err


def test_a_table_has_one_whole_line_for_each_row(capsys):
    print_table(["name", "n"], [["[b]" + "x" * 200, Decimal("1E+3")], ["a\nb\x1b", None], ["日本", 7]])
    assert capsys.readouterr().out.splitlines() == [
        "name".ljust(203) + "     n",
        "-" * 203 + "  ----",
        "[b]" + "x" * 200 + "  1000",
        "a\\nb\\x1b",
        "日本".ljust(201) + "     7",
    ]


def test_json_keeps_every_digit():
    @dataclass
    class Found:
        table: TableName
        values: tuple

    exact = Decimal("12345678901234567890.0000000001")
    found = Found(TableName("ps", "job"), (exact, date(2020, 1, 2), None, True, float("inf"), b"\x01", '"\x1b'))
    assert json.loads(to_json(found), parse_float=Decimal) == {
        "table": "ps.job",
        "values": [exact, "2020-01-02", None, True, "inf", "01", '"\x1b'],
    }


def test_verbose_logs_each_load_and_then_each_statement(embedded, marq):
    embedded.source("create table t as select 1 as id")
    embedded.stage("st.t", "select id from t")
    embedded.run()
    assert marq(embedded, "sql", "select 1").err == ""
    assert "To the warehouse: select 1" in marq(embedded, "-vv", "sql", "select 1").err
    told = marq(embedded, "run", "--verbose").err
    assert "st.t: SRC ok checksum" in told and "To the warehouse" not in told
