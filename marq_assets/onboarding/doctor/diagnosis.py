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
