"""Deletes the runs whose logs quote a person, in a check's sample or an error."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

import dagster as dg
import sqlalchemy as sa

from marq_assets.orchestration.home import open_instance
from marq_assets.orchestration.internals import AssetCheckExecutionsTable as Checks
from marq_assets.orchestration.internals import SqlEventLogStorage
from marq_assets.privacy.mentions import Mentions
from marq_assets.project.project import Project


def forget_runs(project: Project, mentions: Mentions, *, act: bool) -> list[str]:
    """Whole runs, since Dagster cannot delete one event. Gives their ids."""
    with open_instance(project) as instance:
        found = [run for run in instance.get_run_ids() if any(_quotes(e, mentions) for e in instance.all_logs(run))]
        checks = _forget_checks(instance, mentions) if act else 0
        for run in found if act else ():
            instance.compute_log_manager.delete_logs(prefix=[run])
            instance.delete_run(run)
    for path in project.home.rglob("*.db") if act and (found or checks) else ():
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:  # the UI may be writing
            database.executescript("vacuum; pragma wal_checkpoint(truncate)")
    return found


def _quotes(entry: dg.EventLogEntry, mentions: Mentions) -> bool:
    """A name is sought only in what marq said, since Dagster's own words are in every run."""
    return mentions.has_value(dg.serialize_value(entry)) or any(map(mentions.in_text, _said(entry)))


def _said(entry: dg.EventLogEntry) -> Iterator[str]:
    details = entry.dagster_event.event_specific_data if entry.dagster_event else None
    if not entry.dagster_event:
        yield entry.user_message
    elif isinstance(details, dg.AssetCheckEvaluation):
        yield from (details.description or "", *(str(value.value) for value in details.metadata.values()))
    elif error := getattr(details, "error", None):
        yield error.message


def _forget_checks(instance: dg.DagsterInstance, mentions: Mentions) -> int:
    """Dagster keeps a check's result, with its sample, after the run is deleted."""
    storage = instance.event_log_storage
    assert isinstance(storage, SqlEventLogStorage)
    with storage.index_connection() as connection:
        results = connection.execute(sa.select(Checks.c.id, Checks.c.evaluation_event))
        found = [
            n for n, event in results if event and _quotes(dg.deserialize_value(event, dg.EventLogEntry), mentions)
        ]
        for number in found:
            connection.execute(Checks.delete().where(Checks.c.id == number))
    return len(found)
