"""What the simulator knows besides its rows: size, seed and dates."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from random import Random

from marq_assets.demo.university.dice import Dice

DAY = timedelta(days=1)
# Each rare happening has its night in a rota of this length, so that a short demo meets them all.
ROTA = 10
# The first had six falls of students, no Financials, and fewer tables in the other sources.
EDITION = 2


def first_year(day: date) -> int:
    """The first year with a full record of careers, for a university founded on `day`."""
    return day.year - 11


def payroll_start(day: date) -> date:
    """The date from which payroll and the ledger are complete, for a university founded on `day`."""
    return date(day.year - 2, 1, 1)


def fiscal_year(day: date) -> int:
    """From July, named for the year in which it ends."""
    return day.year + (day.month >= 7)


@dataclass(frozen=True)
class World:
    """Everything that the simulated university holds."""

    employees: int
    seed: int
    founded: date
    day: date
    edition: int = 1  # of the simulator that founded it

    @property
    def history_start(self) -> date:
        return date(first_year(self.founded), 1, 1)

    @property
    def news_from(self) -> date:
        """The first day whose events are still to be written: all of the past at the founding, then only today."""
        return date.min if self.day == self.founded else self.day

    @property
    def now(self) -> datetime:
        return datetime.combine(self.day, time(16, 30))

    def dice(self, name: str, *keys: str) -> Dice:
        return Dice(f"{self.seed}/{name}", keys)

    def todays_dice(self, name: str, *keys: str) -> Dice:
        return self.dice(f"{self.day}/{name}", *keys)

    def count(self, name: str, expected: float, turn: int | None = None) -> int:
        """How often something happens today: `expected` times on average, and at least once on its turn in the rota."""
        by_chance = int(expected + Random(f"{self.seed}/{self.day}/{name}").random())
        return max(by_chance, int(self.day.toordinal() % ROTA == turn))
