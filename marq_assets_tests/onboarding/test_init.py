import re

import pytest

from marq_assets.onboarding.new_project import create_project
from marq_assets.project.errors import ProjectError
from marq_assets.project.loader import load_project
from marq_assets.project.sensitive import is_sensitive
from marq_assets.project.shipped import shipped_sql


def test_with_its_commented_settings_turned_on_a_project_holds_every_shipped_table(tmp_path):
    create_project(tmp_path, empty=False)
    settings = tmp_path / "marq.toml"
    assert not load_project(tmp_path).settings.sources
    settings.write_text(re.sub(r'(?m)^# (\[.*\]$|(?!url = "(postgres|mssql))\w+ = )', r"\1", settings.read_text()))
    assert len(load_project(tmp_path).tables) == len(list(shipped_sql().glob("*/*.sql")))
    assert (tmp_path / "macros/peoplesoft.sql").is_file()
    assert is_sensitive("NATIONAL_ID", load_project(tmp_path).settings)
    used = set(re.findall(r"\$\{(\w+_\w+)", settings.read_text()))
    assert used == set(re.findall(r"(?m)^(\w+)=", (tmp_path / ".env.example").read_text()))


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "workspace.yaml").write_text("mine")
    assert create_project(tmp_path, empty=True).kept == ["workspace.yaml"]
    assert (tmp_path / "workspace.yaml").read_text() == "mine"
    assert not load_project(tmp_path).tables
    with pytest.raises(ProjectError, match="a project already"):
        create_project(tmp_path, empty=False)


def test_a_file_in_the_folders_place(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(ProjectError, match="cannot be written"):
        create_project(tmp_path / "taken", empty=True)
