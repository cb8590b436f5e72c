"""Finding a staged table's key, and testing it on the data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from marq_assets.onboarding.draft import Draft
from marq_assets.onboarding.probes import ask, repeated_key
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import CatalogueTable, Source

_KEY_BIT = 1  # of PSRECFIELD.USEEDIT


@dataclass(frozen=True)
class Candidate:
    columns: tuple[str, ...]  # in lower case
    origin: str


class KeyFinder:
    """Looks for columns that identify a source's rows."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def declared(self, entry: CatalogueTable, table: StagedTable) -> Iterator[Candidate]:
        """The source's own word on a table's key, best first."""
        for key in entry.unique_keys:
            yield Candidate(tuple(map(str.lower, key)), "the primary key or a unique index")
        if key := self._peopletools_key(entry.name, table):
            yield Candidate(key, "PeopleTools metadata")

    def settle(self, draft: Draft, table: StagedTable, candidates: Iterable[Candidate]) -> None:
        """Give the draft the first candidate that is unique in the data, and note those that are not."""
        tried = set()
        for candidate in candidates:
            if frozenset(candidate.columns) in tried:
                continue
            tried.add(frozenset(candidate.columns))
            repeated = repeated_key(self.source, table, candidate.columns)
            if not repeated:
                draft.key, draft.key_from = candidate.columns, f"{candidate.origin}; unique in the data"
                return
            # The file may be committed, so it is not told the value.
            draft.notes.append(f"({', '.join(candidate.columns)}), from {candidate.origin}, is not unique in the data.")

    @cached_property
    def _fields_table(self) -> str | None:
        """PSRECFIELDDB has subrecords spelled out, so it is the better of the two."""
        names = {name.lower() for name in self.source.table_names()}
        return next((name for name in ("psrecfielddb", "psrecfield") if {name, "psrecdefn"} <= names), None)

    def _peopletools_key(self, name: str, table: StagedTable) -> tuple[str, ...]:
        if not self._fields_table:
            return ()
        name = name.upper()
        query = (
            exp.select("r.recname", "r.sqltablename", "f.fieldname", "f.fieldnum", "f.useedit")
            .from_("psrecdefn as r")
            .join(f"{self._fields_table} as f", on="f.recname = r.recname")
            .where(exp.column("sqltablename", "r").eq(name) | exp.column("recname", "r").eq(name.removeprefix("PS_")))
        )
        fields = {
            row["fieldname"].lower(): int(row["fieldnum"])
            for row in ask(self.source, table, query)
            if ((row["sqltablename"] or "").strip() or f"PS_{row['recname']}") == name
            and int(row["useedit"]) & _KEY_BIT
        }
        return tuple(sorted(fields, key=fields.__getitem__))
