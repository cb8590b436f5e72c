"""The checks that every model of a kind has."""

from collections.abc import Iterator

from marq_assets.checks.results import Finding
from marq_assets.checks.subject import SAMPLE_ROWS, Check, Subject, shown
from marq_assets.project.headers import FactHeader
from marq_assets.project.names import UNKNOWN_MEMBER, TableName
from marq_assets.project.tables import Model, StagedTable
from marq_assets.project.years import ALL_YEARS
from marq_assets.warehouse.syntax import listed, quoted, relation


def model_checks(model: Model) -> Iterator[Check]:
    own = frozenset([model.name])
    if model.upstream:
        yield Check("upstream_years", "Every year of every table upstream has been loaded.", _upstream_years)
    if model.kind.keeps_members:
        yield Check("history_intervals", "A member's versions neither overlap nor leave gaps.", _intervals, reads=own)
    if isinstance(model.header, FactHeader) and model.lookups:
        description = "No more than `max_unknown` of the rows that name a member fail to find it."
        yield Check("unknown_members", description, _unknown_members, reads=own, version=str(model.header.max_unknown))
        dimensions = own.union(TableName.parse(lookup.dimension) for lookup in model.lookups.values())
        yield Check("orphans", "Every dimension key is in its dimension.", _orphans, reads=dimensions)


def _upstream_years(subject: Subject) -> Finding:
    project, sample = subject.inputs.project, []
    partitions = project.partitions(subject.run.time)
    for name in sorted(project.above(subject.table.name)):
        table, state = project.tables[name], subject.inputs.states.get(subject.inputs.place(name))
        if not table.kind.is_marqs:
            continue
        if state is None:
            gaps = [ALL_YEARS]
        elif isinstance(table, StagedTable):
            loaded = (state.sources.get(source) for source in project.sources_of(table))
            gaps = [gap for s in loaded if not (s and s.absent) for gap in (s.years.gaps() if s else [ALL_YEARS])]
        else:
            gaps = state.consumed.gaps()
        if years := sorted({year for gap in gaps for year in gap.partitions(partitions)}):
            sample.append({"table": shown(name), "years": shown(", ".join(map(str, years)))})
    told = (
        f"{len(sample)} table(s) upstream have years that were never loaded, so rows may be missing. Run those years."
    )
    return Finding(len(sample), told, sample[:SAMPLE_ROWS]) if sample else Finding()


def _intervals(subject: Subject) -> Finding:
    state = subject.state
    key = list(map(state.column, state.key))
    following = (
        f"lead(effective_from) over (partition by {subject.warehouse.sql.grouping(key)} order by effective_from)"
    )
    versions = (
        f"select {listed(key)}, effective_from, effective_to, {following} as next_from from {subject.rows} as t "
        f"where {quoted(state.columns[0].name)} <> {UNKNOWN_MEMBER} and effective_from <> effective_to "
        f"and {subject.touched(key)}"
    )
    wrong = f"select * from ({versions}) as v where effective_to <> next_from or effective_to < effective_from"
    return subject.offenders(wrong, "version(s) do not end where the next one starts. Run the table with --full.")


def _unknown_members(subject: Subject) -> Finding:
    """A row with a NULL in its code or date names no member, so is rightly unknown."""
    header = subject.table.header
    assert isinstance(header, FactHeader)
    unknown = {
        name: " and ".join(
            [f"{quoted(name)} = {UNKNOWN_MEMBER}", *(f"{quoted(c)} is not null" for c in (*x.on, x.at) if c)]
        )
        for name, x in header.lookups.items()
    }
    counted = ", ".join(map(subject.warehouse.sql.count, ["", *unknown.values()]))
    total, *counts = subject.warehouse.rows(f"select {counted} from {subject.rows}")[0]
    over = {name: int(n) for name, n in zip(unknown, counts, strict=True) if n > header.max_unknown * total}
    if not over:
        return Finding()
    worst = max(over, key=lambda name: over[name])
    codes = subject.offenders(
        f"select distinct {listed(header.lookups[worst].on)} from {subject.rows} where {unknown[worst]}", ""
    )
    told = (
        f"`{name}` is unknown in {count:,} of {total:,} rows ({count / total:.1%})." for name, count in over.items()
    )
    return Finding(
        sum(over.values()), f"{' '.join(told)} Add the members at the source; the rows are then re-keyed.", codes.sample
    )


def _orphans(subject: Subject) -> Finding:
    assert isinstance(subject.table, Model)
    parts = []
    for name, lookup in subject.table.lookups.items():
        dimension = TableName.parse(lookup.dimension)
        surrogate = quoted(subject.inputs.state(dimension).columns[0].name, "d")
        parts.append(
            f"select distinct {subject.warehouse.sql.text(name)} as lookup, {quoted(name)} as missing_key "
            f"from {subject.rows} as t "
            f"where not exists (select 1 from {relation(subject.inputs.place(dimension))} as d "
            f"where {surrogate} = {quoted(name, 't')})"
        )
    return subject.offenders(
        " union all ".join(parts), "key(s) are in no dimension. Run the dimension and the fact with --full."
    )
