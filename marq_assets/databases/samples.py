"""Values with which `marq doctor --selftest` tries a source's types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Sample(NamedTuple):
    """Two values of one type that are as alike as can be, each as SQL and as marq must read it."""

    type: str
    values: dict[str, object]


@dataclass(frozen=True)
class Samples:
    """An engine's samples, and how a SELECT of them is written."""

    each: Sequence[Sample]
    dialect: str | None = None  # None for DuckDB's, which marq renders
    no_table: str = ""  # ends a SELECT that reads no table


def cast(type_: str, values: dict[str, object]) -> Sample:
    return Sample(type_, {f"cast({literal} as {type_})": value for literal, value in values.items()})


PORTABLE = Samples(
    [
        cast("bigint", {"9223372036854775807": 2**63 - 1, "9223372036854775806": 2**63 - 2}),
        Sample("text", {"'Zo\u00eb'": "Zo\u00eb", "'Zoe'": "Zoe"}),
    ]
)
