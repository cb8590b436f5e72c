"""A copy of some tables for reports, replaced in one step."""

from collections.abc import Sequence

from marq_assets.engine.engine import Engine
from marq_assets.engine.results import TableResult


def publish(engine: Engine, results: Sequence[TableResult]) -> None:
    """At the end of each run in production. Raises MarqError."""
