import os

import pytest

from marq_assets_tests.harness import Site
from marq_assets_tests.postgres_server import postgres
from marq_assets_tests.scriptdom import scriptdom
from marq_assets_tests.servers import REAL, real_oracle_source, real_sql_server, stand_in, stand_in_template

__all__ = ["postgres", "real_oracle_source", "real_sql_server", "scriptdom", "stand_in", "stand_in_template"]

_ENGINES = ["duckdb", "postgres", pytest.param("stand_in", marks=pytest.mark.slow)]
_ENGINES += [name for name, variable in REAL.items() if os.environ.get(variable)]


@pytest.fixture(params=_ENGINES)
def site(request, tmp_path):
    """An empty project on each engine. SQL Server is only its warehouse, and Oracle only its source."""
    if request.param == "duckdb":
        return Site(tmp_path)
    if request.param != "postgres":
        return request.getfixturevalue(request.param)
    server = request.getfixturevalue("postgres")
    return Site(tmp_path, warehouse=server.new_database(), source=server.new_database())


@pytest.fixture
def embedded(tmp_path):
    """For behaviour in which the engine plays no part."""
    return Site(tmp_path)
