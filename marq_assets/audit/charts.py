"""Draws a chart as SVG, so that the page needs no script."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

Number = int | float | Decimal
PALETTE = ("#2b6cb0", "#dd8a1e", "#c53030", "#2f855a", "#805ad5", "#718096")
_MOST_TICKS = 6
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, in the reader's fonts
    "text.parse_math": False,
    "font.size": 9,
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
    kind: Literal["lines", "stacked", "paired", "ranked"]
    heading: str  # what a label is
    labels: Sequence[str]
    series: Mapping[str, Sequence[Number]]
    logarithmic: bool = False

    @property
    def colors(self) -> dict[str, str]:
        return {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(self.series)}

    @property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(self.labels, *self.series.values(), strict=True))

    def svg(self) -> str:
        # The salt makes each chart's ids its own, and the same in every report.
        with mpl.rc_context({**_STYLE, "svg.hashsalt": self.title}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
            figure, text = Figure(figsize=(5.6, 2.4)), io.StringIO()
            figure.subplots_adjust(left=0.36 if self.kind == "ranked" else 0.08, right=0.96, bottom=0.11, top=0.97)
            (self._rank if self.kind == "ranked" else self._plot)(figure.subplots())
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return "<svg" + text.getvalue().partition("<svg")[2]

    def _plot(self, axes: Axes) -> None:
        places, floor = range(len(self.labels)), [0.0] * len(self.labels)
        for number, (name, color) in enumerate(self.colors.items()):
            values = list(map(float, self.series[name]))
            if self.kind == "lines":
                axes.plot(places, values, color=color, linewidth=1.8, marker="o", markevery=[-1], markersize=4)
            elif self.kind == "stacked":
                axes.bar(places, values, bottom=floor, color=color)
                floor = [below + value for below, value in zip(floor, values, strict=True)]
            else:
                width = 0.8 / len(self.series)
                axes.bar([place - 0.4 + number * width for place in places], values, width, color=color, align="edge")
        if self.logarithmic:
            axes.set_yscale("symlog", linthresh=1, linscale=0.3)
            axes.yaxis.set_minor_locator(NullLocator())
        else:
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        every = [float(value) for values in self.series.values() for value in values]
        axes.set_ylim(min(0, *every, *floor), max(1, *every, *floor) * (2 if self.logarithmic else 1.08))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        ticks = places[:: -((len(places) - 1) // _MOST_TICKS + 1)]  # the latest always has its label
        axes.set_xticks(ticks, [_short(self.labels[place]) for place in ticks])
        axes.set_xlim(
            min(0, len(places) - _MOST_TICKS) - 0.7, len(places) - 0.3
        )  # one day's bar is not the whole width
        axes.grid(axis="y")

    def _rank(self, axes: Axes) -> None:
        (values,) = self.series.values()
        bars = axes.barh(range(len(values)), list(map(float, values)), color=PALETTE[0], height=0.7)
        axes.bar_label(bars, [f"{value:,.0f}" for value in values], padding=3, color="#4a5568")
        axes.set_yticks(range(len(values)), list(map(_short, self.labels)))
        axes.set_ylim(max(len(values), 5) - 0.5, -0.5)
        axes.margins(x=0.22)
        axes.xaxis.set_visible(False)
        axes.spines["bottom"].set_visible(False)


def _short(label: str, most: int = 28) -> str:
    """The table under the chart has it whole."""
    plain = "".join(letter if letter.isprintable() else " " for letter in label)
    return plain if len(plain) <= most else plain[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
