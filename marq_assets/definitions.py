"""What Dagster loads: the project in MARQ_PROJECT, or in the current folder. No connection is opened."""

from marq_assets.engine import refuse_unportable
from marq_assets.orchestration.failures import plain_failures
from marq_assets.orchestration.location import definitions_of
from marq_assets.project.loader import load_project, project_root

with plain_failures():
    defs = definitions_of(refuse_unportable(load_project(project_root())))
