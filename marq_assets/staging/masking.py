"""Masks values on their way from a source, and in what is stored already."""

from dataclasses import replace
from functools import partial

from marq_assets.project.errors import TableError
from marq_assets.project.project import Project
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import Source
from marq_assets.staging.late_masks import LateMasks
from marq_assets.staging.masked_source import MaskedSource
from marq_assets.staging.masks import Masker
from marq_assets.staging.stored import read_stored
from marq_assets.state.runs import Run
from marq_assets.state.tables import read_state, write_state
from marq_assets.warehouse.base import Warehouse


def masking(project: Project, source: Source) -> Source:
    """A source whose readers give masked values."""
    return MaskedSource(source, partial(Masker.of, project))


def mask_stored(project: Project, warehouse: Warehouse, table: StagedTable, run: Run) -> list[str]:
    """Before a load, under the table's lock and in no transaction. Gives warnings."""
    masks, state = table.header.mask, read_state(warehouse, table.name)
    if not masks and not (state and state.masks):
        return []
    stored = read_stored(warehouse, table)
    masker, state = Masker.of(project), stored.state
    held = {} if stored.is_empty else state.masks
    for name, mask in held.items():
        if name in table.selected and masks.get(name) != mask:
            raise TableError(
                f'`{name}` is stored under the mask "{mask}", which cannot be undone or changed. Put it back in '
                f"{table.file}, or select the column under a new name with AS."
            )
    hashed = [name for name, mask in held.items() if mask == "hash"]
    if hashed and state.mask_check != masker.check:
        raise TableError(
            f"`mask_key` is not the key with which `{hashed[0]}` was masked, so equal values would no longer match. "
            f"Put the old key back. If it is lost, take the column out of {table.file}, run "
            f"`marq purge {table.name} {hashed[0]}`, and add it again."
        )
    after = replace(state, masks=held | masks, mask_check=masker.check if "hash" in (held | masks).values() else "")
    if after == state:
        return []
    late = {c.name: masks[c.name] for c in state.columns if c.name in masks and c.name not in held}
    with warehouse.scratch.workspace(), warehouse.transaction():
        applying = LateMasks(project, warehouse, table, masker, late)
        write_state(warehouse, table.name, applying.apply(after, run.time) if late else after)
    return applying.warnings if not stored.is_empty else []
