"""One model for each destination: a table, a dimension or a fact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from marq_assets.onboarding.ssis.elements import is_true
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flows import Purpose
from marq_assets.onboarding.ssis.loaded import VERSION_COLUMN, members_only
from marq_assets.onboarding.ssis.relations import FlowRelation, Members, table_sql
from marq_assets.onboarding.ssis.row_steps import FROM_STORED_ROWS, SENSITIVE
from marq_assets.onboarding.ssis.rows import (
    DELETED_AT,
    STORED,
    VALID_FROM,
    PathColumn,
    PathRows,
    Select,
    aliased,
    free_name,
    select_sql,
)
from marq_assets.onboarding.ssis.table_text import TableText
from marq_assets.onboarding.ssis.translation import Tables, Translation
from marq_assets.onboarding.ssis.upkeep import CHANGING, FIXED, HISTORICAL, Upkeep, mapping, table_columns
from marq_assets.onboarding.ssis.values import UNTYPED, Conversions, Value, name_sql, null, unsized
from marq_assets.project.kinds import TableKind
from marq_assets.project.names import AUDIT_COLUMNS, END_OF_TIME, START_OF_TIME, VERSION_COLUMN_NAMES, TableName
from marq_assets.project.types import BIGINT, DATE

_CHECK = "ssis_would_fail"
_LAYER = "is_from_updating_flow"
_LATEST = Value(f"date '{END_OF_TIME}'", DATE)
_NOT_FILLED = "the flow does not fill it"
_MARQS_OWN = "marq fills a column of that name"


@dataclass(frozen=True)
class Identity:
    """A destination's column that the database numbers, and the columns by which other flows look it up."""

    column: str = ""
    looked_up_on: tuple[str, ...] = ()


@dataclass
class _Branch:
    """One flow's rows."""

    upkeep: Upkeep
    rows: PathRows
    fields: dict[str, PathColumn]  # by the destination's name
    values: dict[str, Value] = field(default_factory=dict)  # by the model's name


def left_out(columns: dict[str, PathColumn], text: TableText) -> None:
    """Tells of the destination's columns that the table lacks."""
    for reason in dict.fromkeys(column.omitted for column in columns.values() if column.omitted):
        names = ", ".join(name for name, column in columns.items() if column.omitted == reason)
        if reason == SENSITIVE:
            text.to_do.append(f"Left out {names}, since {reason}. Stage it under [mask] if it is needed.")
        elif reason == FROM_STORED_ROWS:
            text.gaps.append(f"Left out {names}, since {reason}. Read it from the staged table's history.")
        else:
            text.notes.append(f"Left out {names}: {reason}.")


def _is_layered(flows: Sequence[Upkeep]) -> bool:
    """Whether the last flow updates or adds to the rows with which those before it filled the table."""
    *firsts, last = flows
    before = last.destination.task.earlier
    return bool(firsts and last.key[0]) and all(not own.key[0] and own.destination.task in before for own in firsts)


def unfilled(upkeep: Upkeep) -> dict[str, PathColumn]:
    filled = set(map(str.lower, mapping(upkeep.destination)))
    return {
        name: PathColumn(name, omitted=_NOT_FILLED) for name in table_columns(upkeep.destination) if name not in filled
    }


class ModelWriter:
    """From the flows that fill one destination."""

    def __init__(self, name: TableName, flows: Sequence[Upkeep], identity: Identity, tables: Tables) -> None:
        self._name, self._identity, self._tables = name, identity, tables
        self._flows = sorted(flows, key=lambda flow: bool(flow.key[0]))
        self._layered = _is_layered(self._flows)
        self._types = {own: type_ for flow in flows for own, type_ in table_columns(flow.destination).items()}
        self._surrogate = f"{name.table.removeprefix('dim_')}_key"

    def write(self) -> tuple[TableText, FlowRelation]:
        """Tries again for as long as it learns that a key which it left to `[lookups]` is needed as a value."""
        select = Select()
        while True:
            joined = set(select.joined)
            written = self._attempt(select := Select(joined=set(joined)))
            if select.joined == joined:
                return written

    def _attempt(self, select: Select) -> tuple[TableText, FlowRelation]:
        packages = " and ".join(dict.fromkeys(flow.destination.task.package.name for flow in self._flows))
        text = TableText(self._name, TableKind.TABLE, f"Imported from {packages}.")
        text.notes, text.to_do, text.gaps = select.notes, select.to_do, select.gaps
        branches = [self._branch(flow, select) for flow in self._flows]
        key, text.key_from = self._key(branches)
        text.kind = self._kind(branches, key, select)
        columns = self._columns(branches, text, select)
        text.key = tuple(columns[name].name for name in key if columns[name].is_real)
        relation = FlowRelation(table_sql(self._name), columns, text.key)
        if text.kind.keeps_members:
            relation = self._as_dimension(branches, text, columns)
        left_out(columns, text)
        if updates := self._layered and not self._flows[-1].has_versions:
            for branch in branches:
                branch.values[_LAYER] = Value(str(int(branch is branches[-1])))
        names = dict.fromkeys(name for branch in branches for name in branch.values)
        finals = [
            select_sql(
                [aliased(branch.values[name].sql, name) for name in names] or ["1 as one"],
                branch.rows.relation or "(select 1) as none",
            )
            for branch in branches
        ]
        final = "\n\nunion all\n\n".join(finals)
        text.body = select.statement(self._updated(final, branches, text, select) if updates else final)
        if select.failures:
            check = {"description": "PathRows on which the package would have stopped.", "severity": "reject"}
            text.sections[f"checks.{_CHECK}"] = check | {"sql": select.statement("\nunion all\n".join(select.failures))}
        return text, relation

    def _updated(self, union: str, branches: Sequence[_Branch], text: TableText, select: Select) -> str:
        """A row that the last flow gives again keeps its first values, but for those that this flow updates."""
        key, updated = ", ".join(map(name_sql, text.key)), self._flows[-1].updated_columns
        latest = f"first_value({{}}) over (partition by {key} order by {_LAYER} desc)"
        listed = [
            aliased((latest if name in updated else "{}").replace("{}", name_sql(name), 1), name)
            for name in branches[0].values
            if name != _LAYER
        ]
        first = f"qualify {_LAYER} = min({_LAYER}) over (partition by {key})"
        return select_sql(listed, select.add("all flows", union), first)

    def _branch(self, upkeep: Upkeep, select: Select) -> _Branch:
        destination = upkeep.destination
        rows = next(
            (rows for _, rows in Translation(self._tables, select, upkeep.has_versions).into(destination)), STORED
        )
        fields = {name.lower(): rows.field(own) for name, own in mapping(destination).items()}
        if rows.stored or not fields:
            select.gaps.append(f"no new row of a source reaches {destination.described()}.")
        for name in fields.keys() & {column.name for column in AUDIT_COLUMNS}:
            fields[name] = PathColumn(name, omitted=_MARQS_OWN)
        fields |= {name: PathColumn(name, omitted=VERSION_COLUMN) for name in sorted(self._flows[-1].version_columns)}
        from_source = {name for name, column in fields.items() if column.is_real}
        for command in upkeep.commands:
            if fault := upkeep.fault_of(command, from_source):
                select.gaps.append(f"{command.described()}: {fault}")
        if upkeep.lookups and not (upkeep.commands or upkeep.wizard):
            select.notes.append("The flow inserts only new rows. marq also follows their later changes.")
        if any(destination.flow.is_attached(port) for port in destination.ports):
            select.notes.append("Rows that the old table refused, by its types or constraints, are now loaded.")
        return _Branch(upkeep, rows, fields)

    def _key(self, branches: Sequence[_Branch]) -> tuple[tuple[str, ...], str]:
        """In the destination's names."""
        first = branches[0]
        passed_on = {column.name: name for name, column in first.fields.items() if self._is_kept_whole(name, column)}
        inherited = tuple(passed_on.get(name, "") for name in first.rows.key) if len(branches) == 1 else ()
        candidates = [
            *(branch.upkeep.key for branch in branches),
            (self._identity.looked_up_on, "the Lookups of its identity column"),
            (inherited, "the key of the rows that reach it"),
        ]
        for key, origin in candidates:
            given = [branch.fields.get(name) for branch in branches for name in key]
            if given and all(column and not (column.omitted or column.gap or column.key_lookup) for column in given):
                return tuple(dict.fromkeys(key)), origin
        return (), ""

    def _is_kept_whole(self, name: str, column: PathColumn) -> bool:
        stored_as = self._types.get(name, UNTYPED)
        return column.is_real and (
            stored_as == UNTYPED or unsized(stored_as.widened(column.type) or UNTYPED) == unsized(stored_as)
        )

    def _kind(self, branches: Sequence[_Branch], key: tuple[str, ...], select: Select) -> TableKind:
        wizards = [branch.upkeep.wizard for branch in branches if branch.upkeep.wizard]
        if wizards and not key:
            select.gaps.append(f"{wizards[0].described()} has a business key that the destination is not given.")
        ways = {(flow.key[0], flow.has_versions) for flow in self._flows}
        if (len(ways) > 1 and not self._layered) or (self._layered and key != self._flows[-1].key[0]):
            select.gaps.append("one flow updates the rows of another. Say which row stands for a key that both give.")
        looks_up = any(column.key_lookup for branch in branches for column in branch.fields.values())
        is_fact = self._name.table.startswith(("fact", "fct")) or (
            (looks_up or bool(select.joined)) and not self._name.table.startswith("dim")
        )
        if key and (wizards or self._identity.looked_up_on or (self._identity.column and not is_fact)):
            return TableKind.DIMENSION
        return TableKind.FACT if looks_up else TableKind.TABLE

    def _columns(self, branches: Sequence[_Branch], text: TableText, select: Select) -> dict[str, PathColumn]:
        """Gives each branch its values. A column that one flow does not fill is NULL in its rows."""
        columns, looked_up = {}, []
        reserved = {*VERSION_COLUMN_NAMES, self._surrogate} if text.kind.keeps_members else set()
        for name in dict.fromkeys(name for branch in branches for name in branch.fields):
            given = [branch.fields.get(name) for branch in branches]
            present, type_ = [column for column in given if column], self._types.get(name, UNTYPED)
            dimensions = {column and column.key_lookup and column.key_lookup.dimension for column in given}
            columns[name] = PathColumn(f"source_{name}" if name in reserved else name, type_)
            if all(column.omitted for column in present):
                columns[name] = present[0]
            elif len(dimensions) == 1 and None not in dimensions and not text.kind.keeps_members:
                looked_up.append(name)
            else:
                for branch, column in zip(branches, given, strict=True):
                    branch.values[columns[name].name] = self._stored(column, name, select)
        text.sections["lookups"] = {name: dict(self._lookup(name, branches, select)) for name in looked_up}
        for flow in self._flows:
            columns |= {name: column for name, column in unfilled(flow).items() if name not in columns}
        return columns

    def _stored(self, column: PathColumn | None, name: str, select: Select) -> Value:
        type_ = self._types.get(name, UNTYPED)
        try:
            value = select.value(column) if column else null(type_)
            return value if value.type == UNTYPED else Conversions(portable=self._tables.portable)(value, type_)
        except UnreadableError as error:
            select.gaps.append(f"the column {name}: {error}")
            return null(type_)

    def _lookup(self, name: str, branches: Sequence[_Branch], select: Select) -> Iterator[tuple[str, object]]:
        lookups = [lookup for branch in branches if (lookup := branch.fields[name].key_lookup)]

        def selected(values: Sequence[Value], wanted: str) -> str:
            for own in branches[0].values:
                if all(branch.values[own].sql == value.sql for branch, value in zip(branches, values, strict=True)):
                    return own
            own = free_name(wanted, {*self._types, *branches[0].values, *branches[0].fields})
            select.notes.append(f"Added {own}, by which marq finds {name}.")
            for branch, value in zip(branches, values, strict=True):
                branch.values[own] = value
            return own

        yield "dimension", str(lookups[0].dimension)
        by_part = zip(*(lookup.on for lookup in lookups), strict=True)
        yield (
            "on",
            [selected(values, values[0].sql if values[0].sql.isidentifier() else f"{name}_on") for values in by_part],
        )
        if lookups[0].has_versions:
            yield "at", selected([_LATEST] * len(branches), "looked_up_at")
            select.notes.append(
                f"{name} is that of the latest version. For the one in force, set `at` to a date of the row."
            )

    def _version(self, branch: _Branch, text: TableText) -> dict[str, Value]:
        """The rows of a flow that fills the table before the wizard's are the first versions."""
        if not branch.upkeep.has_versions:
            return {"effective_from": Value(f"timestamp '{START_OF_TIME} 00:00:00'")}
        if not branch.rows.versioning:
            text.gaps.append("its versions need the history of a staged table, which does not reach the wizard.")
        parts = {"effective_from": VALID_FROM} | ({} if self._layered else {"deleted_at": DELETED_AT})
        return {name: Value(name_sql(branch.rows.field(own).name)) for name, own in parts.items()}

    def _as_dimension(
        self, branches: Sequence[_Branch], text: TableText, columns: dict[str, PathColumn]
    ) -> FlowRelation:
        upkeep = self._flows[-1]
        if identity := self._identity.column:
            columns[identity] = PathColumn(self._surrogate, BIGINT)
            text.notes.append(
                f"marq numbers the rows anew, in {self._surrogate}"
                + f", for {identity}" * (identity != self._surrogate)
                + "."
            )
        if fixed := upkeep.of_type(FIXED):
            text.notes.append(f"A change in {', '.join(fixed)} overwrites the old value. The wizard did not allow it.")
        if upkeep.wizard and upkeep.has_versions:
            for branch in branches:
                branch.values |= self._version(branch, text)
            versioned = {*text.key, *(columns[name].name for name in upkeep.of_type(HISTORICAL) if name in columns)}
            overwritten = [name for name in branches[0].values if name not in {*versioned, *VERSION_COLUMN_NAMES}]
            text.settings |= {"effective": "effective_from", "overwrite": overwritten or None}
            text.notes.append(
                "Its versions come from the staged table's history, so they start with marq's first load."
            )
            if upkeep.of_type(CHANGING) and not is_true(upkeep.wizard.properties.get("UpdateChangingAttributeHistory")):
                text.notes.append("marq overwrites a changing attribute in old versions too, which the wizard did not.")
            if any(part.role is Purpose.LOOKUP for part in upkeep.wizard.above):
                text.notes.append("Every version has the values that its Lookups find today.")
        types = {column.name: column.type for column in columns.values()}
        members = Members(self._name, {name: types[name] for name in text.key}, self._surrogate, upkeep.has_versions)
        return FlowRelation(table_sql(self._name), columns, text.key, members_only(members), dimension=members)
