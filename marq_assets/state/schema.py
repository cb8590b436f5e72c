"""The tables of the `etl` schema, and the version of everything that marq stores."""

from dataclasses import dataclass

from marq_assets.project.errors import ProjectError
from marq_assets.project.names import ETL_SCHEMA, TableName
from marq_assets.project.types import BIGINT, INTEGER, NAME, SMALLINT, TEXT, TIMESTAMP, Column, SqlType
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import relation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class EtlTable:
    """One table of marq's bookkeeping."""

    name: TableName
    columns: tuple[Column, ...]

    def __str__(self) -> str:
        return relation(self.name)

    def name_in(self, warehouse: Warehouse) -> TableName:
        """An environment has a copy of its own."""
        return TableName(warehouse.etl_schema, self.name.table)

    def at(self, warehouse: Warehouse) -> str:
        return relation(self.name_in(warehouse))

    def append(self, warehouse: Warehouse, *rows: dict[str, object]) -> None:
        values = ([row.get(column.name) for column in self.columns] for row in rows)
        warehouse.write.insert_values(self.at(warehouse), self.columns, values)


def _table(name: str, /, **columns: SqlType) -> EtlTable:
    return EtlTable(TableName(ETL_SCHEMA, name), tuple(Column(*column) for column in columns.items()))


FORMAT = _table("format", version=INTEGER)
TABLE_STATE = _table("table_state", table_name=NAME, state=TEXT)
LOAD_LOG = _table(
    "load_log",
    run_id=NAME,
    table_name=NAME,
    stage_source=NAME,
    status=NAME,
    load_time=TIMESTAMP,
    started_at=TIMESTAMP,
    finished_at=TIMESTAMP,
    method=NAME,
    rows_read=BIGINT,
    inserted=BIGINT,
    updated=BIGINT,
    deleted=BIGINT,
    rejected=BIGINT,
    message=TEXT,
)
ERROR_ROWS = _table(
    "error_rows",
    table_name=NAME,
    stage_source=NAME,
    row_key=TEXT,
    reason=TEXT,
    row_data=TEXT,
    logged_at=TIMESTAMP,
    resolved_at=TIMESTAMP,
    fingerprint=BIGINT,
)
DELETED_KEYS = _table("deleted_keys", table_name=NAME, stage_source=NAME, row_key=TEXT, detected_at=TIMESTAMP)
CHECK_RESULTS = _table(
    "check_results",
    table_name=NAME,
    check_name=NAME,
    severity=NAME,
    passed=SMALLINT,
    failures=BIGINT,
    message=TEXT,
    sample=TEXT,
    inputs=NAME,
    checked_at=TIMESTAMP,
)
FREEZES = _table(
    "freezes",
    freeze_name=NAME,
    table_name=NAME,
    load_order=INTEGER,
    key_columns=TEXT,
    as_of=TIMESTAMP,
    frozen_at=TIMESTAMP,
    frozen_by=NAME,
)
ERASURES = _table(
    "erasures", erased_at=TIMESTAMP, erased_by=NAME, column_name=NAME, stage_source=NAME, rows_erased=BIGINT
)
ETL_TABLES = (TABLE_STATE, LOAD_LOG, ERROR_ROWS, DELETED_KEYS, CHECK_RESULTS, FREEZES, ERASURES, FORMAT)


def has_etl_schema(warehouse: Warehouse) -> bool:
    """Whether marq has been here. Refuses a warehouse that it could harm."""
    if not warehouse.catalogue.kind_of(FORMAT.name_in(warehouse)):
        return False
    version = warehouse.value(f"select max(version) from {FORMAT.at(warehouse)}")
    if version != FORMAT_VERSION:
        raise ProjectError(
            f"The warehouse has format version {version}, and this marq knows version {FORMAT_VERSION}. Upgrade marq."
        )
    return True


def create_etl_schema(warehouse: Warehouse) -> None:
    if has_etl_schema(warehouse):
        return
    with warehouse.locks.held([FORMAT.name_in(warehouse)]), warehouse.transaction():
        if has_etl_schema(warehouse):
            return
        for table in ETL_TABLES:
            if warehouse.catalogue.kind_of(name := table.name_in(warehouse)):
                raise ProjectError(
                    f"The warehouse has a {name} that marq did not create, and needs the name. Rename it."
                )
            warehouse.catalogue.create_table(name, table.columns)
        for table in (LOAD_LOG, ERROR_ROWS, TABLE_STATE, CHECK_RESULTS) if warehouse.catalogue.needs_indexes else ():
            warehouse.catalogue.keep_indexes(table.name_in(warehouse), [[Column("table_name", NAME)]])
        FORMAT.append(warehouse, {"version": FORMAT_VERSION})
