"""What the simulator knows besides its rows: size, seed and dates."""

from dataclasses import dataclass
from datetime import date, timedelta

from marq_assets.demo.university.dice import Dice

DAY = timedelta(days=1)


def first_year(day: date) -> int:
    """The first year with a full record of careers, for a university founded on `day`."""
    return day.year - 11


def payroll_start(day: date) -> date:
    """The date from which payroll and the ledger are complete. 70,000 employees make over 2 million payroll facts."""
    return date(day.year - 2, 1, 1)


@dataclass(frozen=True)
class World:
    employees: int
    seed: int
    founded: date
    day: date

    @property
    def history_start(self) -> date:
        return date(first_year(self.founded), 1, 1)

    def dice(self, name: str, *keys: str) -> Dice:
        return Dice(f"{self.seed}/{name}", keys)

    def turn(self, cycle: int) -> int:
        """Today's place in a rota of `cycle` nights."""
        return self.day.toordinal() % cycle
