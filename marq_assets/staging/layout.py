"""The tables behind one staged table, and how their columns follow the source."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from marq_assets.project.errors import TableError
from marq_assets.project.names import HISTORY_COLUMNS, OVERWRITTEN_AT, ROW_ID, SOURCE, STAGE_COLUMNS, TableName
from marq_assets.project.tables import StagedTable, fingerprint
from marq_assets.project.types import BIGINT, SMALLINT, TIMESTAMP, Column, Kind
from marq_assets.sources.base import KEY_HASH, MATCHES, ROW_HASH
from marq_assets.state.runs import year_column
from marq_assets.state.tables import TableState
from marq_assets.warehouse.base import Warehouse
from marq_assets.warehouse.syntax import listed, relation

HASH_ID = Column("sys_hash_id", BIGINT)
SOURCE_FACTS = (Column(KEY_HASH, BIGINT), Column(ROW_HASH, BIGINT), Column(MATCHES, SMALLINT))
SET_ASIDE = Column("sys_set_aside", SMALLINT)
PASS = Column("sys_pass", SMALLINT)


@dataclass(frozen=True)
class Layout:
    """The columns of a staged table, its history and its landing table."""

    table: StagedTable
    data: tuple[Column, ...]  # every column ever selected: one that was removed stays, for history's sake
    drift: str = ""
    overwritten: tuple[str, ...] = ()  # the columns that have ever been under `ignore`

    @classmethod
    def following(cls, table: StagedTable, state: TableState, found: Sequence[Column], *, empty: bool) -> "Layout":
        """The stored columns, grown to hold what the source now gives."""
        overwritten = tuple(dict.fromkeys((*state.overwritten, *table.header.ignore)))
        if empty:
            return cls(table, (*found, *[ROW_ID] * table.header.keyless), overwritten=overwritten)
        if set(table.identity) != set(state.key):
            raise TableError(
                f"`key` was {list(state.key)} and is now {list(table.identity)}, but the stored history is by the old "
                f"key. Run `marq rekey {table.name}` to apply the new one, which keeps every version, or put the old "
                f"key back in {table.file}."
            )
        data, notes = {column.name: column for column in state.columns}, []
        for column in found:
            held = data.setdefault(column.name, column)
            wider = held.type.widened(column.type)
            if wider is None:
                raise TableError(
                    f"The type of `{column.name}` was {held.type} and is now {column.type}, which its history cannot "
                    f'follow. In {table.file}, keep the old type with `{column.name} = "{held.type}"` under [types], '
                    "or select the column under a new name with AS. Either way the history stays."
                )
            if held is column:
                notes.append(f"`{column.name}` was added.")
            elif wider != held.type:
                notes.append(f"`{column.name}` was widened from {held.type} to {wider}.")
            data[column.name] = Column(column.name, wider)
        notes += [f"`{name}` was removed." for name in state.selected if name not in table.selected]
        return cls(table, tuple(data.values()), " ".join(notes), overwritten)

    @classmethod
    def stored(cls, table: StagedTable, state: TableState) -> "Layout":
        """As the last load left it, whatever the file says now."""
        keyless, year = state.key == (ROW_ID.name,), table.year if table.year in state.selected else None
        header = table.header.updated(key=() if keyless else state.key, keyless=keyless, year=year)
        return cls(replace(table, header=header, selected=state.selected), state.columns, "", state.overwritten)

    def named(self, names: Sequence[str]) -> list[Column]:
        columns = {column.name: column for column in self.staged}
        return [columns[name] for name in names]

    @property
    def selected(self) -> list[Column]:
        return self.named(self.table.selected)

    @property
    def key(self) -> list[Column]:
        return self.named(self.table.identity)

    @property
    def source_key(self) -> list[Column]:
        """The columns behind a row's key hash."""
        return self.named(self.table.key)

    @property
    def given(self) -> list[Column]:
        """The data that each load supplies."""
        return self.named(list(dict.fromkeys((*self.table.selected, *self.table.identity))))

    @property
    def year(self) -> Column | None:
        return year_column(self.table.year, self.data)

    @property
    def staged(self) -> tuple[Column, ...]:
        return (*self.data, *STAGE_COLUMNS, *SOURCE_FACTS, *[OVERWRITTEN_AT] * bool(self.overwritten))

    @property
    def closed(self) -> tuple[Column, ...]:
        return (*self.data, *HISTORY_COLUMNS)

    @property
    def landed(self) -> tuple[Column, ...]:
        return (*self.given, HASH_ID, *SOURCE_FACTS, SET_ASIDE, PASS)

    @property
    def version(self) -> str:
        return fingerprint(
            [(c.name, str(c.type)) for c in self.data],
            self.table.selected,
            self.table.header.indexes,
            *self.overwritten,
        )

    def apply(self, warehouse: Warehouse, *, empty: bool = False) -> None:
        name, existed = self.table.name, warehouse.catalogue.kind_of(self.table.name)
        self._keep_indexes(warehouse, create=False)
        tables = {name: self.staged, name.closed_versions: self.closed}
        # The history's view joins the two, and holds only while their types agree.
        with warehouse.catalogue.altering(name, self.table.selected) if empty and existed else nullcontext():
            for table, columns in tables.items():
                warehouse.catalogue.reshape(table, columns, empty=empty)
        define_history(warehouse, name, self.data)
        for table, columns in tables.items() if empty and existed else ():
            warehouse.catalogue.reshape(table, columns, drop=True)

    def index(self, warehouse: Warehouse) -> None:
        """Apart from `apply`, since an index is built fastest after the rows."""
        self._keep_indexes(warehouse, create=True)

    def _keep_indexes(self, warehouse: Warehouse, *, create: bool) -> None:
        own = [
            (*self.table.identity, SOURCE.name),
            ("stage_modified",),
            *[(OVERWRITTEN_AT.name,)] * bool(self.overwritten),
        ]
        own = own if warehouse.catalogue.needs_indexes else []
        warehouse.catalogue.keep_indexes(
            self.table.name, map(self.named, (*own, *self.table.header.indexes)), create=create
        )
        closing = [[Column("psa_valid_to", TIMESTAMP)]] if warehouse.catalogue.needs_indexes else []
        warehouse.catalogue.keep_indexes(self.table.name.closed_versions, closing, create=create)


def define_history(warehouse: Warehouse, name: TableName, columns: Sequence[Column]) -> None:
    data, no_time = listed(columns), warehouse.sql.literal(None, TIMESTAMP)
    # New columns go last, since some engines can replace a view only by one that starts alike.
    warehouse.catalogue.create_view(
        name.history,
        f"select {listed(HISTORY_COLUMNS)}, {data} from {relation(name.closed_versions)} union all "
        f"select stage_source, stage_modified, {no_time}, {no_time}, {data} from {relation(name)} "
        "where stage_deleteflag = 0",
    )


def as_staged(table: StagedTable, state: TableState | None) -> StagedTable:
    """The table to ask a source for, given what is stored of it."""
    if not state or not state.rows:
        return table
    texts = {column.name for column in state.columns if column.type.kind is Kind.TEXT}
    return replace(table, stored_as_text=frozenset(texts - state.masks.keys()))
