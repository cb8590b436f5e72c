import os
from typing import NamedTuple

import pytest

from marq_assets.cli.main import main
from marq_assets.project import secrets
from marq_assets_tests.harness import Site
from marq_assets_tests.postgres_server import emptied, postgres
from marq_assets_tests.scriptdom import scriptdom
from marq_assets_tests.servers import REAL, real_oracle_source, real_sql_server, stand_in, stand_in_template

__all__ = ["postgres", "real_oracle_source", "real_sql_server", "scriptdom", "stand_in", "stand_in_template"]

_ENGINES = ["duckdb", "postgres", "stand_in"]
_ENGINES += [name for name, variable in REAL.items() if os.environ.get(variable)]


def pytest_itemcollected(item):
    if "first_load" in item.fixturenames and not item.get_closest_marker("slow"):  # of the whole university
        item.add_marker(pytest.mark.promise)
    engine = item.callspec.params.get("site") if hasattr(item, "callspec") else None
    if item.get_closest_marker("promise_on_duckdb"):
        item.add_marker(pytest.mark.promise if engine in (None, "duckdb") else pytest.mark.slow)
    if engine == "stand_in" and not item.get_closest_marker("slow") and not item.get_closest_marker("slow_on_postgres"):
        item.add_marker(pytest.mark.promise)
    is_slow_here = engine in ("postgres", "stand_in") and item.get_closest_marker("slow_on_postgres")
    if is_slow_here or item.get_closest_marker("promise"):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def secrets_of_its_own(monkeypatch):
    """Or one test's password would be blanked in the messages of the next."""
    monkeypatch.setattr(secrets, "_secrets", secrets._secrets.copy())


@pytest.fixture(params=_ENGINES)
def site(request, tmp_path):
    """An empty project on each engine. SQL Server is only its warehouse, and Oracle only its source."""
    if request.param == "duckdb":
        return Site(tmp_path)
    if request.param != "postgres":
        return request.getfixturevalue(request.param)
    warehouse, source = map(emptied, request.getfixturevalue("two_databases"))
    return Site(tmp_path, warehouse=warehouse, source=source)


@pytest.fixture(scope="session")
def two_databases(postgres):
    """Emptying a database is much quicker than making and removing one."""
    return postgres.new_database(), postgres.new_database()


@pytest.fixture
def embedded(tmp_path):
    """For behaviour in which the engine plays no part."""
    return Site(tmp_path)


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def marq(capsys, monkeypatch):
    """Calls the command line on a site's project."""
    monkeypatch.setattr(os, "environ", os.environ.copy())  # a run points Dagster at its project

    def call(site, *arguments):
        root = site.project.root
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(["--project", str(root), *map(str, arguments)])
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err, printed.err
        return Ended(ended.value.code, *printed)

    return call
