from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    """One line of the doctor's report."""

    level: Literal["ok", "warning", "problem"]  # a problem would fail a run
    subject: str
    message: str  # the cause and the cure


ok, warning, problem = partial(Diagnosis, "ok"), partial(Diagnosis, "warning"), partial(Diagnosis, "problem")


def verdict(subject: str, tried: str, faults: Iterable[str]) -> Diagnosis:
    """One line if it passed, and else one more for each fault."""
    found = "".join(f"\n  - {fault}" for fault in faults)
    return problem(subject, f"{tried}:{found}") if found else ok(subject, f"{tried}.")
