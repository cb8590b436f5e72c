"""Dagster's own records in SQLite, over one pool of connections. The stock classes connect anew for each statement."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from dagster import EventLogEntry, serialize_value
from filelock import FileLock

from marq_assets.orchestration.internals import (
    ASSET_CHECK_EVENTS,
    ASSET_EVENTS,
    SQLITE_BUSY_TIMEOUT_SECONDS,
    AssetCheckExecutionRecordStatus,
    AssetCheckExecutionsTable,
    AssetKeyTable,
    ConfigurableClassData,
    ConsolidatedSqliteEventLogStorage,
    EventHandlerFn,
    SqlEventLogStorageTable,
    SqliteRunStorage,
    SqlPollingEventWatcher,
    create_db_conn_string,
)

_INSERT_EVENT, _INSERT_CHECK = SqlEventLogStorageTable.insert(), AssetCheckExecutionsTable.insert()


def _pooled(url: str) -> sa.Engine:
    engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
    # With a write-ahead log this is safe from corruption, and saves a disk sync for each event.
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("pragma synchronous = normal"))
    return engine


class EventLog(ConsolidatedSqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        with FileLock(Path(config_value["base_dir"], "creating.lock")):
            return cls(inst_data=inst_data, **config_value)

    @cached_property
    def _engine(self) -> sa.Engine:
        return _pooled(self._conn_string)

    @cached_property
    def _tables(self) -> list[str]:
        return sa.inspect(self._engine).get_table_names()

    @cached_property
    def _asset_columns(self) -> list[str]:
        return [column["name"] for column in sa.inspect(self._engine).get_columns(AssetKeyTable.name)]

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        """The stock one waits for the file to change, which it seldom does while a connection stays open."""
        return SqlPollingEventWatcher(self)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def store_event(self, event: EventLogEntry) -> None:
        self.store_event_batch([event])

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        """An asset has an event for each year, of which only the last need update its own record."""
        with self._connect() as connection:
            inserted = (connection.execute(_INSERT_EVENT, self._event_to_row(event)) for event in events)
            stored = [(event, result.lastrowid) for event, result in zip(events, inserted, strict=True)]
            of_assets = [(event, number) for event, number in stored if event.dagster_event_type in ASSET_EVENTS]
            if of_assets:
                self._store_asset_event_tags(connection, *zip(*of_assets, strict=True))
            latest = {(e.get_dagster_event().asset_key, e.dagster_event_type): (e, number) for e, number in of_assets}
            for event, number in latest.values():
                self._store_asset_event(connection, event, number)
        for event, number in stored:
            if event.dagster_event_type in ASSET_CHECK_EVENTS:
                self.store_asset_check_event(event, number)

    def _store_asset_check_evaluation_planned(self, event: EventLogEntry, event_id: int | None) -> None:
        """A check looks at its whole table. Dagster would plan it for each year, and leave those plans open."""
        planned = event.get_dagster_event().asset_check_planned_data
        row = {
            "asset_key": planned.asset_key.to_string(),
            "check_name": planned.check_name,
            "run_id": event.run_id,
            "execution_status": AssetCheckExecutionRecordStatus.PLANNED.value,
            "evaluation_event": serialize_value(event),
            "evaluation_event_timestamp": self._event_insert_timestamp(event),  # type: ignore[no-untyped-call]
            "evaluation_event_storage_id": event_id,
        }
        with self._connect() as connection:
            connection.execute(_INSERT_CHECK, row)

    def has_table(self, table_name: str) -> bool:
        return table_name in self._tables

    def _has_asset_key_col_on_connection(self, conn: sa.Connection, column_name: str) -> bool:
        return column_name in self._asset_columns  # asked for each event

    def watch(self, run_id: str, cursor: str | None, callback: EventHandlerFn) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: EventHandlerFn) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()


class Runs(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]) -> Self:
        """Only a new file is worth loading Dagster's migrations for."""
        folder = config_value["base_dir"]
        with FileLock(Path(folder, "creating.lock")):
            if Path(folder, "runs.db").exists():
                return cls(create_db_conn_string(folder, "runs"), inst_data)
            return cls.from_local(folder, inst_data)

    @cached_property
    def _engine(self) -> sa.Engine:
        return _pooled(self._conn_string)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()
