"""The rows on a path of a data flow, and the SELECT that is built up to give them."""

import re
import textwrap
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from marq_assets.onboarding.ssis.flows import Component
from marq_assets.onboarding.ssis.values import UNTYPED, Value, name_sql, null, text_sql
from marq_assets.project.names import TableName
from marq_assets.project.table_file import LONGEST_NAME
from marq_assets.project.types import SqlType

# Under these lineage ids, rows read from a history carry the start of their version and the time of their delete.
VALID_FROM, DELETED_AT = "marq:valid_from", "marq:deleted_at"
_LINE = 110


@dataclass(frozen=True)
class KeyLookup:
    """A Lookup of a dimension's own key, which a fact leaves to marq."""

    component: Component
    dimension: TableName
    on: tuple[Value, ...]  # in the order of the dimension's key
    has_versions: bool


@dataclass(frozen=True)
class PathColumn:
    """A column on a path. Of the attributes after `type`, any one means that the SQL has no such column."""

    name: str
    type: SqlType = UNTYPED
    gap: str = ""  # why it could not be translated
    omitted: str = ""  # why a destination can do without it
    stand_in: Value | None = None  # what an expression gets for one that is omitted
    key_lookup: KeyLookup | None = None

    @property
    def is_real(self) -> bool:
        return not (self.gap or self.omitted or self.key_lookup)


@dataclass(frozen=True)
class PathRows:
    """What a path carries."""

    relation: str
    fields: Mapping[str, PathColumn]  # by lineage id
    names: frozenset[str] = frozenset()  # of every column of the relation, also those that no longer have a lineage
    key: tuple[str, ...] = ()  # names that are known to identify a row
    stored: bool = False  # these are rows that the destination has already, which marq's own load sees to

    def field(self, lineage: str) -> PathColumn:
        return self.fields.get(lineage) or PathColumn("unknown", gap="a column that is not on its path is used.")

    @property
    def versioning(self) -> dict[str, PathColumn]:
        return {lineage: self.fields[lineage] for lineage in (VALID_FROM, DELETED_AT) if lineage in self.fields}


STORED = PathRows("", {}, stored=True)


def free_name(wanted: str, taken: Container[str]) -> str:
    base = re.sub(r"\W+", "_", wanted.lower()).strip("_")[: LONGEST_NAME - 4] or "unnamed"
    names = (base if number == 1 else f"{base}_{number}" for number in range(1, 2**31))
    return next(name for name in names if name not in taken)


def aliased(sql: str, name: str) -> str:
    return (
        sql
        if sql == name_sql(name) or (sql.endswith(f".{name_sql(name)}") and " " not in sql)
        else f"{sql} as {name_sql(name)}"
    )


def select_sql(columns: Sequence[str], relation: str, *clauses: str) -> str:
    listed = ", ".join(columns)
    head = f"select {listed}" if len(listed) < _LINE else "select\n    " + ",\n    ".join(columns)
    return "\n".join([head, f"from {relation}", *filter(None, clauses)])


def where(conditions: Iterable[str]) -> str:
    joined = "\n    and ".join(conditions)
    return joined and f"where {joined}"


@dataclass
class Select:
    """A model's CTEs, and all that was learnt in writing them."""

    joined: set[Component] = field(default_factory=set)  # Lookups whose key is needed as a value
    ctes: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)  # SELECTs of the rows on which SSIS would stop
    notes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def add(self, wanted: str, sql: str) -> str:
        self.ctes[name := free_name(wanted, self.ctes)] = sql
        return name_sql(name)

    def passed_on(self, wanted: str, rows: PathRows, *clauses: str) -> PathRows:
        return replace(rows, relation=self.add(wanted, select_sql(["*"], rows.relation, *clauses)))

    def value(self, column: PathColumn, alias: str = "") -> Value:
        """For a use on which rows depend, as in a condition."""
        if column.is_real:
            return Value(f"{alias}{alias and '.'}{name_sql(column.name)}", column.type)
        if column.key_lookup:
            self.joined.add(column.key_lookup.component)
        elif not column.stand_in:
            self.gaps.append(column.gap or f"`{column.name}` is needed, but {column.omitted}.")
        return column.stand_in or null(column.type)

    def fail(self, component: Component, reason: str, relation: str, conditions: Iterable[str]) -> None:
        said = f"{text_sql(f'{component.name}: {reason}')} as reason"
        if (sql := select_sql([said], relation, where(conditions))) not in self.failures:
            self.failures.append(sql)

    def statement(self, final: str) -> str:
        """With the CTEs that it needs."""
        needed: dict[str, str] = {}
        for name, sql in reversed(self.ctes.items()):
            read = re.compile(rf"\b(from|join) {re.escape(name_sql(name))}(?![\w.])")
            if any(map(read.search, (final, *needed.values()))):
                needed[name] = sql
        ctes = [f"{name_sql(name)} as (\n{textwrap.indent(needed[name], '    ')}\n)" for name in reversed(needed)]
        return "with " + ",\n\n".join(ctes) + f"\n\n{final}" if ctes else final
