"""The record of frozen tables. They have no state, so no run takes them for its own."""

import json
from dataclasses import dataclass
from datetime import datetime

from marq_assets.project.names import TableName
from marq_assets.project.placement import prefixed
from marq_assets.state.schema import FREEZES
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed


@dataclass(frozen=True)
class Frozen:
    """One table of a freeze."""

    freeze: str
    model: TableName
    position: int  # in load order
    key: tuple[str, ...]
    as_of: datetime
    frozen_at: datetime
    frozen_by: str

    @property
    def place(self) -> TableName:
        return prefixed(self.freeze, self.model)


def frozen_tables(warehouse: Warehouse) -> list[Frozen]:
    query = f"select {listed(FREEZES.columns)} from {FREEZES} order by as_of, freeze_name, load_order"
    rows = warehouse.rows(query) if warehouse.catalogue.kind_of(FREEZES.name) else []
    return [
        Frozen(freeze, TableName.parse(model), position, tuple(json.loads(key)), *rest)
        for freeze, model, position, key, *rest in rows
    ]


def record_frozen(warehouse: Warehouse, frozen: Frozen) -> None:
    named = (frozen.freeze, str(frozen.model), frozen.position, json.dumps(frozen.key))
    warehouse.write.insert_values(
        str(FREEZES), FREEZES.columns, [(*named, frozen.as_of, frozen.frozen_at, frozen.frozen_by)]
    )
