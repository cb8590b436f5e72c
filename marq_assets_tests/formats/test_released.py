"""A project and a warehouse that an earlier release made go on loading, with nothing written anew."""

import pytest

from marq_assets.audit.verify import verify
from marq_assets.engine import Engine, RunOptions, refuse_unportable, run_tables
from marq_assets.project.loader import load_project
from marq_assets.project.tables import StagedTable
from marq_assets_tests.formats.released import RELEASES, release


def versions(project):
    staged = [name for name, table in project.tables.items() if isinstance(table, StagedTable)]
    with Engine.open(project, read_only=True) as engine:
        return {name: engine.warehouse.count(str(name.history)) for name in staged}


@pytest.mark.promise
@pytest.mark.parametrize("commit", RELEASES)
def test_the_demo_of_a_release_loads_with_no_new_version(commit, tmp_path):
    release(commit, tmp_path / "release")("demo", tmp_path / "demo", "--employees", 30, "--nights", 1)
    project = refuse_unportable(load_project(tmp_path / "demo"))
    before = versions(project)
    assert sum(before.values()) > 1000

    for options in (RunOptions(), RunOptions(full=True)):
        results = list(run_tables(project, options))
        assert [result.error for result in results if not result.ok] == []
        assert [result.table for result in results if any(load.changes for load in result.loads)] == []
    assert versions(project) == before
    with Engine.open(project, read_only=True) as engine:
        assert [verdict.table for verdict in verify(engine) if not verdict.ok] == []
