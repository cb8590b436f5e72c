"""The checks that every staged table has."""

from collections.abc import Iterator
from datetime import timedelta
from statistics import median

from marq_assets.checks.results import Finding
from marq_assets.checks.subject import Check, Subject
from marq_assets.project.names import SOURCE
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import Column
from marq_assets.state.schema import ERROR_ROWS, LOAD_LOG
from marq_assets.state.tables import SourceState
from marq_assets.warehouse.syntax import listed, relation

_USUAL_LOADS, _FEWEST_LOADS = 30, 5
_FEW_CHANGES, _UNUSUAL_FACTOR = 100, 10


def staged_checks(table: StagedTable) -> Iterator[Check]:
    yield Check("row_count", "The last load left as many rows as it counted at the source.", _row_count)
    yield Check("rejected_rows", "No row is set aside in etl.error_rows.", _rejected_rows)
    yield Check("schema_drift", "The last load added, removed and widened no column.", _schema_drift)
    yield Check("freshness", "Every year was loaded from every source within `fresh_hours`.", _freshness)
    yield Check("volume", "The last load changed no more than ten times the usual number of rows.", _volume)
    description = "No version ends before it starts, or after the next one does."
    yield Check("history_intervals", description, _history_intervals, reads=frozenset([table.name]))
    if table.header.optional:
        yield Check("source_present", "Every source has this optional table.", _source_present)


def staged_key(subject: Subject) -> list[Column]:
    return [*map(subject.state.column, subject.state.key), SOURCE]


def _sources(subject: Subject) -> dict[str, SourceState]:
    assert isinstance(subject.table, StagedTable)
    return {
        name: subject.state.sources.get(name, SourceState())
        for name in subject.inputs.project.sources_of(subject.table)
    }


def _row_count(subject: Subject) -> Finding:
    tallies = {name: source.tally for name, source in _sources(subject).items() if source.tally}
    told = (f"{name} has {tally.at_source:,} rows, and {tally.staged:,} are staged." for name, tally in tallies.items())
    # A row set aside may or may not have a last good version that is still live.
    wrong = [t for t in tallies.values() if not t.staged <= t.at_source <= t.staged + t.set_aside]
    return Finding(
        sum(abs(t.at_source - t.staged) for t in wrong), " ".join(told) or "The load did not count the source's rows."
    )


def _rejected_rows(subject: Subject) -> Finding:
    where = f"table_name = {subject.warehouse.sql.text(str(subject.place))} and resolved_at is null"
    if not subject.warehouse.count(ERROR_ROWS.at(subject.warehouse), where):
        return Finding()
    query = f"select stage_source, row_key, reason from {ERROR_ROWS.at(subject.warehouse)} where {where}"
    return subject.offenders(query, "row(s) are set aside in etl.error_rows. Correct them at the source, or [types].")


def _schema_drift(subject: Subject) -> Finding:
    return Finding(int(bool(subject.state.drift)), subject.state.drift)


def _freshness(subject: Subject) -> Finding:
    hours = subject.inputs.project.settings.fresh_hours
    oldest = {
        name: min(read.at for read in reads) for name, s in _sources(subject).items() if (reads := s.years.values())
    }
    late = {name: at for name, at in oldest.items() if subject.run.time - at > timedelta(hours=hours)}
    told = (
        f"Some years were last loaded from {name} at {at:%Y-%m-%d %H:%M} UTC. Run all years."
        for name, at in late.items()
    )
    return Finding(len(late), " ".join(told))


def _volume(subject: Subject) -> Finding:
    if subject.state.changed_at != subject.state.loaded_at:
        return Finding()
    sql = subject.warehouse.sql
    loads = (
        f"select load_time, sum(inserted + updated + deleted) as changes from {LOAD_LOG.at(subject.warehouse)} "
        f"where status = 'ok' and method <> 'first' and table_name = {sql.text(str(subject.place))} group by load_time"
    )
    changes = [int(n) for _, n in subject.warehouse.rows(sql.first_rows(loads, _USUAL_LOADS + 1, "load_time desc"))]
    # Loads that changed nothing say little about a table that changes once a pay period.
    usual = [count for count in changes[1:] if count] or [0]
    if len(changes) <= _FEWEST_LOADS or changes[0] <= max(_FEW_CHANGES, _UNUSUAL_FACTOR * median(usual), *usual):
        return Finding()
    return Finding(
        changes[0], f"The load changed {changes[0]:,} rows, where {median(usual):,.0f} is usual. Check the source."
    )


def _history_intervals(subject: Subject) -> Finding:
    warehouse, key, name = subject.warehouse, staged_key(subject), subject.place
    # Only a key with a closed version can have two.
    closed = f"select {listed(key)} from {relation(name.closed_versions)} as t where {subject.touched(key)}"
    keys, count = warehouse.scratch.of(closed)
    if not count:
        return Finding()
    following = f"lead(psa_valid_from) over (partition by {warehouse.sql.grouping(key)} order by psa_valid_from)"
    versions = (
        f"select {listed(key)}, psa_valid_from, psa_valid_to, {following} as next_from "
        f"from {relation(name.history)} as t "
        f"where {warehouse.match(keys, key).found_in(keys, 't')}"
    )
    wrong = (
        "psa_valid_to < psa_valid_from or psa_valid_to > next_from or (psa_valid_to is null and next_from is not null)"
    )
    return subject.offenders(
        f"select * from ({versions}) as v where {wrong}", "version(s) overlap. Someone has edited the history."
    )


def _source_present(subject: Subject) -> Finding:
    absent = [name for name, source in _sources(subject).items() if source.absent]
    return Finding(
        len(absent), " ".join(f"The table is missing or not granted at {name}; its rows stay." for name in absent)
    )
