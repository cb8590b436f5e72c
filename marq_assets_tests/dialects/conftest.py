import pytest

from marq_assets_tests.dialects.engines import DuckDB, ImitatedOracle, ImitatedSqlServer, Postgres


@pytest.fixture(scope="package")
def engines(postgres):
    """By dialect. Those for SQL Server and Oracle are imitations on PostgreSQL."""
    kinds = {"postgres": Postgres, "tsql": ImitatedSqlServer, "oracle": ImitatedOracle}
    engines = {"duckdb": DuckDB()} | {dialect: kind(postgres.new_database()) for dialect, kind in kinds.items()}
    yield engines
    for engine in engines.values():
        engine.connection.close()
