"""Draws a chart as SVG, so that the page needs no script. A ranking is left to HTML, where long labels wrap."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

Number = int | float | Decimal
PALETTE = ("#2b6cb0", "#dd8a1e", "#c53030", "#2f855a", "#805ad5", "#718096")
_INCHES = (4.2, 2.2)  # no wider than a phone's card, so that the text is never scaled down
_LETTERS_ACROSS, _FEWEST_PLACES, _PALE = 40, 6, 0.4
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, in the reader's fonts
    "text.parse_math": False,
    "font.size": 10,
    "axes.axisbelow": True,
    "axes.edgecolor": "#cbd5e0",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": "#e8edf2",
    "xtick.color": "#4a5568",
    "ytick.color": "#4a5568",
    "ytick.major.size": 0,
}


@dataclass(frozen=True)
class Chart:
    """One figure of the report."""

    title: str
    note: str
    kind: Literal["lines", "stacked", "paired", "ranked"]  # only a ranking shows every label
    heading: str  # what a label is
    labels: Sequence[str]
    series: Mapping[str, Sequence[Number]]
    logarithmic: bool = False
    unit: str = ""  # what the numbers count: "employees", "USD"
    is_open_ended: bool = False  # more may yet come for the last label
    out_of: int = 0  # how many labels a ranking was cut from

    @property
    def colors(self) -> dict[str, str]:
        return {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(self.series)}

    @property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(self.labels, *self.series.values(), strict=True))

    @property
    def notes(self) -> list[str]:
        """Its own, and what a reader could not tell from the picture."""
        notes = [self.note]
        if self.out_of > len(self.labels):
            notes.append(f"Only the top {len(self.labels)} of {self.out_of:,} are shown.")
        if self.is_open_ended and self.labels:
            notes.append(f"The last {self.heading}, {self.labels[-1]}, may be incomplete.")
        return notes

    @property
    def longest(self) -> float:
        """What a ranking's bars are measured against."""
        return max((abs(float(value)) for values in self.series.values() for value in values), default=0) or 1

    def svg(self) -> str:
        # The salt makes each chart's ids its own, and the same in every report.
        with mpl.rc_context({**_STYLE, "svg.hashsalt": self.title}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
            figure, text = Figure(figsize=_INCHES), io.StringIO()
            figure.subplots_adjust(left=0.13, right=0.91, bottom=0.13, top=0.96)
            self._plot(figure.subplots())
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return "<svg" + text.getvalue().partition("<svg")[2]

    def _plot(self, axes: Axes) -> None:
        places, floor = range(len(self.labels)), [0.0] * len(self.labels)
        for number, (name, color) in enumerate(self.colors.items()):
            values = list(map(float, self.series[name]))
            if self.kind == "lines":
                face = "white" if self.is_open_ended else color
                axes.plot(places, values, color=color, marker="o", markevery=[-1], markersize=4, markerfacecolor=face)
                continue
            if self.kind == "stacked":
                bars = axes.bar(places, values, bottom=floor, color=color)
                floor = [below + value for below, value in zip(floor, values, strict=True)]
            else:
                width = 0.8 / len(self.series)
                lefts = [place - 0.4 + number * width for place in places]
                bars = axes.bar(lefts, values, width, color=color, align="edge")
            if self.is_open_ended:
                bars[-1].set_alpha(_PALE)
        if self.logarithmic:
            axes.set_yscale("symlog", linthresh=1, linscale=0.6)
            axes.yaxis.set_minor_locator(NullLocator())
        else:
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        every = [float(value) for values in self.series.values() for value in values]
        axes.set_ylim(min(0, *every, *floor), max(1, *every, *floor) * (2 if self.logarithmic else 1.08))
        axes.yaxis.set_major_formatter(lambda value, _: _rounded(value))
        axes.grid(axis="y")
        self._label(axes)

    def _label(self, axes: Axes) -> None:
        """As many labels as fit whole. The latest always has its own."""
        count, room = len(self.labels), max(len(self.labels), _FEWEST_PLACES)  # one day's bar is not the whole width
        step = ceil(room * (max(map(len, self.labels)) + 2) / _LETTERS_ACROSS)
        ticks = range(count)[::-step]
        axes.set_xticks(ticks, ["".join(x if x.isprintable() else " " for x in self.labels[place]) for place in ticks])
        axes.set_xlim(count - room - 0.7, count - 0.3)


def _rounded(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
