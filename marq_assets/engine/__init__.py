"""Runs a project: staging, models and checks behind one door."""

from marq_assets.engine.engine import Engine
from marq_assets.engine.portability import refuse_unportable
from marq_assets.engine.results import TableResult
from marq_assets.engine.running import Watcher, run_tables
from marq_assets.state.runs import RunOptions

__all__ = ["Engine", "RunOptions", "TableResult", "Watcher", "refuse_unportable", "run_tables"]
