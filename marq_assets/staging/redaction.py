"""Takes a masked column's values out of free text: messages, and the records of rows set aside."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from marq_assets.project.secrets import MASK
from marq_assets.project.sensitive import source_columns
from marq_assets.project.tables import StagedTable
from marq_assets.staging.masks import Masker

# Text in quotes, or a number long enough to be an id or a date. An error's code follows letters, as in ORA-01722.
_VALUE = re.compile(r"""(?s)(?<!\w)(['"])(.*?)\1(?![\w'"])|(?<![\w-])\d(?:[-/.]?\d){4,}|(?<= )-\d{5,}""")
_MISFIT = re.compile(r"(?s)([^:;]+): '.*?' does not fit")
_SETTINGS = {".", ",", "dmy", "mdy", "ymd", "date"}


@dataclass(frozen=True)
class Redaction:
    """Shows only what is known not to be a masked value."""

    table: StagedTable
    masker: Masker

    def message(self, text: str) -> str:
        """A message does not say which column a value is from, so all go. Names from the table's SQL stay."""

        def hidden(found: re.Match[str]) -> str:
            words = re.findall(r"\w+", (found[2] or "").lower())
            is_name = found[2] in _SETTINGS or (words and self._words.issuperset(words))
            return found[0] if is_name else f"{found[1] or ''}{MASK}{found[1] or ''}"

        return _VALUE.sub(hidden, text)

    def reason(self, text: str) -> str:
        def hidden(found: re.Match[str]) -> str:
            return found[0] if found[1].strip() in self._clear else f"{found[1]}: '{MASK}' does not fit"

        return _MISFIT.sub(hidden, text) if _MISFIT.search(text) else self.message(text)

    def row(self, text: str, *, has_slipped: bool = False) -> str:
        """A JSON object of values by column. Where a line's cells have slipped, any of them may be the masked one."""
        cells = _cells(text)
        if cells is None or has_slipped:  # the digest tells one such line from another
            return _json({"cells": MASK} | ({"digest": self.masker.hashed(text)} if self.masker.key else {}))
        return _json({name: self._cell(name, value) for name, value in cells.items()})

    def set_aside(self, key: str, reason: str, row: str, key_unreadable: bool) -> tuple[str, str, str]:
        has_slipped, reason = _cells(row) is None, self.reason(reason)
        row = _json({"cells": MASK, "reason": reason}) if has_slipped and not self.masker.key else self.row(row)
        return self.row(key, has_slipped=has_slipped and key_unreadable), reason, row

    def only_selected(self, key: str, reason: str, row: str) -> tuple[str, str, str]:
        """A stored record, without the columns that the file no longer selects. One whose cells slipped keeps none."""
        kept = {*self._clear, *self.table.selected}
        key, row = (
            _json({name: value for name, value in (_cells(text) or {}).items() if name in kept}) for text in (key, row)
        )
        return key, self.reason(reason), row

    def _cell(self, name: str, value: object) -> object:
        if value is None or name in self._clear:
            return value
        mask = self.table.header.mask.get(name)
        return self.masker.hashed(str(value)) if mask == "hash" else str(value)[-4:] if mask == "last4" else MASK

    @cached_property
    def _clear(self) -> set[str]:
        """A file's bad line has the source's names, and other rows the table's."""
        made_from, masks = source_columns(self.table), self.table.header.mask
        hidden = set(masks).union(*(made_from.get(name, ()) for name in masks))
        return set(self.table.selected).union(*made_from.values()) - hidden

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"[a-z_]\w*", f"{self.table.sql} {self.table.where} {self.table.name}".lower()))


def _json(cells: Mapping[str, object]) -> str:
    """Spelled as a reader spells it, so that a row that is met again is known."""
    return json.dumps(cells, ensure_ascii=False, separators=(",", ":"))


def _cells(text: str) -> dict[str, object] | None:
    try:
        cells = json.loads(text)
    except ValueError:
        return None
    is_flat = isinstance(cells, dict) and not any(isinstance(value, list | dict) for value in cells.values())
    return cells if is_flat else None
