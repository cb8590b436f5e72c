"""Rows set aside: each is logged once, and marked resolved when a load of all years no longer meets it."""

from datetime import datetime

import polars as pl
import polars_hash as plh

from marq_assets.project.errors import TableError
from marq_assets.project.secrets import scrub
from marq_assets.project.tables import StagedTable
from marq_assets.project.types import BIGINT, Column
from marq_assets.sources.base import ERROR, KEY_UNREADABLE, MATCHES, RAW_KEY, RAW_ROW
from marq_assets.sources.frames import polars_schema
from marq_assets.state.schema import ERROR_ROWS
from marq_assets.warehouse.base import Warehouse

_FINGERPRINT = Column("fingerprint", BIGINT)


class Rejects:
    """The bad rows of one load."""

    def __init__(self, warehouse: Warehouse, table: StagedTable, source: str) -> None:
        self._warehouse, self._table, self._source = warehouse, table, source
        text = warehouse.sql.text
        self._open = f"table_name = {text(str(table.name))} and stage_source = {text(source)} and resolved_at is null"
        self.known = {
            found
            for (found,) in warehouse.rows(f"select fingerprint from {ERROR_ROWS.at(warehouse)} where {self._open}")
        }
        self.seen: set[int] = set()
        self.count = 0  # of the bad rows read, however often each
        self.key_unreadable = False
        self._new: list[pl.DataFrame] = []
        self._new_count = 0
        self._reasons: list[str] = []

    def take(self, batch: pl.DataFrame) -> None:
        if not batch[ERROR].count():
            return
        bad = pl.DataFrame([batch[name] for name in (RAW_KEY, ERROR, RAW_ROW, KEY_UNREADABLE, MATCHES)])
        bad = bad.filter(pl.col(ERROR).is_not_null())
        self.count += len(bad)
        self._reasons = self._reasons or bad[ERROR].head(3).to_list()
        self.key_unreadable |= bad[KEY_UNREADABLE].any()
        bad = bad.filter(pl.col(KEY_UNREADABLE) | pl.col(MATCHES).ne_missing(0)).select(
            row_key=RAW_KEY,
            reason=pl.col(ERROR).str.replace_all("\0", r"\0", literal=True),
            row_data=RAW_ROW,
            fingerprint=plh.col(RAW_ROW).nchash.xxh3_64().reinterpret(dtype=pl.Int64),
        )
        fresh = [found not in self.known and found not in self.seen for found in bad["fingerprint"]]
        new = bad.filter(pl.Series(fresh, dtype=pl.Boolean)).unique("fingerprint", maintain_order=True)
        self.seen.update(bad["fingerprint"])
        self._new.append(new.with_columns(_scrubbed(new[name]) for name in ("row_key", "reason", "row_data")))
        self._new_count += len(new)
        if self._new_count > (limit := self._table.header.max_errors):
            examples = "; ".join(pl.concat(self._new)["reason"].head(3))
            raise TableError(
                f"More than {limit} rows would be set aside, as in: {examples}. "
                f"Correct the source or [types] in {self._table.file}, or raise `max_errors` there."
            )

    @property
    def examples(self) -> str:
        return "; ".join(self._reasons)

    @property
    def warnings(self) -> list[str]:
        told = [f"{len(self.seen):,} bad row(s) were set aside: see etl.error_rows."] if self.seen else []
        if self.key_unreadable:
            told.append("A row's key cannot be read, so this load recorded no deletes.")
        return told

    def record(self, moment: datetime, *, saw_everything: bool) -> None:
        warehouse, schema = self._warehouse, polars_schema(ERROR_ROWS.columns)
        if saw_everything and (mended := self.known - self.seen):
            listed = warehouse.scratch.of_batches([_FINGERPRINT], [pl.DataFrame({_FINGERPRINT.name: list(mended)})])
            where = f"{self._open} and fingerprint in (select fingerprint from {listed})"
            warehouse.write.update(ERROR_ROWS.at(warehouse), {"resolved_at": warehouse.sql.literal(moment)}, where)
        same = {
            "table_name": str(self._table.name),
            "stage_source": self._source,
            "logged_at": moment,
            "resolved_at": None,
        }
        constants = {name: pl.lit(value, schema[name]) for name, value in same.items()}
        warehouse.write.load(
            ERROR_ROWS.at(warehouse),
            ERROR_ROWS.columns,
            (new.with_columns(**constants) for new in self._new if len(new)),
        )


def _scrubbed(texts: pl.Series) -> pl.Series:
    return pl.Series(texts.name, [text and scrub(text) for text in texts], pl.String)
