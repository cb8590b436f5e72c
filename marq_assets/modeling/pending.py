"""What a model has yet to follow, from its cursors and its inputs' states alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from marq_assets.modeling.inputs import Inputs
from marq_assets.project.names import TableName
from marq_assets.project.years import ByYear, Years
from marq_assets.state.tables import Consumed, TableState


@dataclass(frozen=True)
class Pending:
    """The work that a model has waiting."""

    whole: str = ""  # why every row must be recomputed
    since: dict[TableName, datetime | None] = field(
        default_factory=dict
    )  # inputs changed; None if there is no telling how

    def __bool__(self) -> bool:
        return bool(self.whole or self.since)

    def __str__(self) -> str:
        return self.whole or (f"{', '.join(map(str, self.since))} changed" if self else "")


def pending(state: TableState, definition: str, reads: Iterable[TableName], inputs: Inputs, years: Years) -> Pending:
    progress = state.consumed.values(years)
    if state.consumed.gaps(years):
        return Pending("some of its years have not been built" if progress else "it has not been built")
    if definition != state.definition or not all(consumed.current for consumed in progress):
        return Pending("its SQL, a variable, its inputs' columns or the date changed")
    if state.due and state.run_date and not state.run_date <= inputs.today < state.due:
        return Pending("a future-dated row came into force")
    since: dict[TableName, datetime | None] = {}
    for name in reads:
        upstream = inputs.state(name)
        cursor = min(consumed.changed_at.get(str(name), datetime.min) for consumed in progress)
        if upstream.changed_at and cursor < upstream.changed_at:
            since[name] = cursor if cursor >= (upstream.traceable_after or cursor) and cursor > datetime.min else None
    return Pending("", since)


def caught_up(
    state: TableState, definition: str, reads: Iterable[TableName], inputs: Inputs, years: Years
) -> TableState:
    cursors = {str(name): moment for name in reads if (moment := inputs.state(name).changed_at)}
    consumed = state.consumed if definition == state.definition else outdated(state.consumed)
    return replace(
        state, definition=definition, consumed=consumed.assign(years, Consumed(cursors)), run_date=inputs.today
    )


def outdated(consumed: ByYear[Consumed]) -> ByYear[Consumed]:
    return ByYear(tuple((years, Consumed(current=False)) for years, _ in consumed.ranges))
