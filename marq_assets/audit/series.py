"""Turns a query's rows into a chart's series."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from marq_assets.audit.charts import Chart, Number
from marq_assets.warehouse.base import Row

LARGEST = 8


def ranked(title: str, note: str, heading: str, measure: str, rows: Iterable[Row], unit: str = "") -> list[Chart]:
    ranking = sorted((row for row in rows if row[1]), key=lambda row: (-row[1], row[0]))
    labels, values = ([row[place] for row in ranking[:LARGEST]] for place in (0, 1))
    chart = Chart(title, note, "ranked", heading, labels, {measure: values}, unit=unit, out_of=len(ranking))
    return [chart] if ranking else []


def totals_of(rows: Iterable[Row]) -> dict[Any, list[Number]]:
    """The sums of the other columns, by the first."""
    groups = defaultdict(list)
    for key, *numbers in rows:
        groups[key].append(numbers)
    return {key: [sum(filter(None, column)) for column in zip(*group, strict=True)] for key, group in groups.items()}


def pivot(rows: Sequence[Row], places: Sequence[Hashable]) -> dict[str, list[Number]]:
    """From rows of a place, a series and a number."""
    totals = totals_of((row[:2], row[2]) for row in rows)
    return {name: [totals.get((place, name), [0])[0] for place in places] for name in sorted({row[1] for row in rows})}
