import pytest

from marq_assets_tests.harness import Site
from marq_assets_tests.postgres_server import postgres
from marq_assets_tests.scriptdom import scriptdom

__all__ = ["postgres", "scriptdom"]


@pytest.fixture(params=["duckdb", "postgres"])
def site(request, tmp_path):
    """An empty project on each engine, which is both its source and its warehouse."""
    if request.param == "duckdb":
        return Site(tmp_path)
    server = request.getfixturevalue("postgres")
    return Site(tmp_path, warehouse=server.new_database(), source=server.new_database())


@pytest.fixture
def embedded(tmp_path):
    """For behaviour in which the engine plays no part."""
    return Site(tmp_path)
