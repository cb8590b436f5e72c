"""Where the etl schema quotes a person: error rows, deleted keys, the load log's messages and the checks' samples."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from marq_assets.privacy.mentions import Cut, Mentions, among
from marq_assets.state.schema import CHECK_RESULTS, DELETED_KEYS, ERROR_ROWS, LOAD_LOG, EtlTable
from marq_assets.warehouse.base import Warehouse

_ERASED = "Erased by marq forget, since it quoted the person."


@dataclass(frozen=True)
class LogMentions:
    """Finds a person in marq's own logs."""

    warehouse: Warehouse
    mentions: Mentions
    source: str | None
    numeric: bool  # so a file may have spelled it with leading zeros

    def cuts(self) -> Iterator[Cut]:
        text = self.warehouse.sql.text
        yield from self._cut(ERROR_ROWS, "row_data", self._is_in_row)
        yield from self._cut(ERROR_ROWS, "row_key", self._is_in_row)
        yield from self._cut(DELETED_KEYS, "row_key", self._is_in_row)
        yield from self._cut(LOAD_LOG, "message", self._is_in_message, {"message": text(_ERASED)})
        yield from self._cut(CHECK_RESULTS, "message", self._is_in_message, {"message": text(_ERASED)})
        yield from self._cut(CHECK_RESULTS, "sample", self._is_in_sample, {"sample": text("[]")})

    def _cut(
        self, table: EtlTable, column: str, quotes: Callable[[str], bool], values: Mapping[str, str] | None = None
    ) -> Iterator[Cut]:
        warehouse, ours = self.warehouse, f"{column} is not null"
        if self.source and any(c.name == "stage_source" for c in table.columns):
            ours += f" and (stage_source is null or stage_source = {warehouse.sql.text(self.source)})"
        with warehouse.select(f"select {column} from {table} where {ours}") as result:
            found = {text for (text,) in result.rows if quotes(text)}
        if found:
            yield Cut(table.name, f"{ours} and {among(warehouse, column, found)}", values)

    def _is_in_row(self, text: str) -> bool:
        """By its column. A line whose cells have slipped has no columns, so there any cell counts."""
        try:
            row = json.loads(text, parse_float=Decimal)
        except ValueError:
            return self.mentions.has_value(text)
        slipped = [cell for cells in row.values() if isinstance(cells, list) for cell in cells]
        return any(map(self._is_it, [row.get(self.mentions.column), *slipped]))

    def _is_in_sample(self, text: str) -> bool:
        cells = (cell for row in json.loads(text) for cell in row.values() if cell)
        return any(self._is_it(cell) or self.mentions.in_text(cell) for cell in cells)

    def _is_in_message(self, text: str) -> bool:
        return text != _ERASED and self.mentions.in_text(text)

    def _is_it(self, cell: object) -> bool:
        spellings = self.mentions.spellings
        try:
            return cell is not None and (
                str(cell) in spellings or (self.numeric and Decimal(str(cell)) == Decimal(spellings[0]))
            )
        except InvalidOperation:
            return False
