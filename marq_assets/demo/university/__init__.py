"""A simulated university: two PeopleSoft HCM databases, Campus Solutions and an IFS ledger, played a day at a time."""

from marq_assets.demo.university.database import Happening
from marq_assets.demo.university.simulator import (
    SOURCES,
    Night,
    current_day,
    found,
    play_night,
    refuse_size,
    reorganise_ledger,
)
from marq_assets.demo.university.world import first_year, payroll_start

__all__ = [
    "SOURCES",
    "Happening",
    "Night",
    "current_day",
    "first_year",
    "found",
    "payroll_start",
    "play_night",
    "refuse_size",
    "reorganise_ledger",
]
