"""A simulated university: PeopleSoft HCM, Campus Solutions and Financials, and an IFS ledger, a day at a time."""

from marq_assets.demo.university.database import Happening
from marq_assets.demo.university.simulator import (
    SOURCES,
    Night,
    current_day,
    found,
    play_night,
    refuse_size,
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
]
