"""The race as a picture."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.measure import Results

_PANELS = {"wall_s": "Seconds", "peak_mib": "Peak memory, MiB", "wire_mib": "From the source, MiB"}
_PHASES = {"first": "first load", "night": "a night", "quiet": "a quiet night"}
_COLORS = {"dbt": "#a0aec0", "marq": "#2b6cb0"}


def draw(race: Results, path: Path) -> None:
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9}):
        figure = Figure(figsize=(10, 3), layout="constrained")
        for axes, (measured, title) in zip(figure.subplots(1, 3, sharey=True), _PANELS.items(), strict=True):
            heights = {name: [race["figures"][name][phase][measured] for phase in _PHASES] for name in _COLORS}
            for place, (name, values) in enumerate(heights.items()):
                rows = [row + (place - 0.5) * 0.38 for row in range(len(_PHASES))]
                axes.bar_label(axes.barh(rows, values, 0.36, color=_COLORS[name], label=name), fmt="{:,.0f}", padding=2)
            axes.set(title=title, xticks=[], yticks=range(len(_PHASES)), yticklabels=list(_PHASES.values()))
            axes.margins(x=0.15)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.invert_yaxis()
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(path, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
