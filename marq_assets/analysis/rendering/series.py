"""generate_series and range, as arithmetic on one count from 0 that each engine spells in its own way."""

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import MONTHS_IN, SECONDS_IN
from marq_assets.analysis.trees import Names, build, derived, named, select_from, unit_of, whole_number


def spell_out_series(query: exp.Expr, names: Names) -> None:
    for series in list(query.find_all(exp.GenerateSeries)):
        table = series.parent
        assert isinstance(table, exp.Table)
        function = "range" if series.args.get("is_end_exclusive") else "generate_series"
        counter = names.new("counter")
        value, end, last = _terms(series, exp.column("n", counter))
        alias = exp.TableAlias(this=exp.to_identifier(counter), columns=[exp.to_identifier("n")])
        count = exp.Table(this=exp.GenerateSeries(start=exp.convert(0), end=last), alias=alias)
        select = select_from(count, [named(value, next(iter(table.alias_column_names), function))])
        within = build("$value < $end" if function == "range" else "$value <= $end", value=value, end=end)
        table.replace(derived(select.where(within, copy=False), table.alias or function))


def _terms(series: exp.GenerateSeries, number: exp.Column) -> tuple[exp.Expr, exp.Expr, exp.Expr]:
    """The series' value for each number, its bound, and the highest number that is needed."""
    step = series.args.get("step") or exp.convert(1)
    type_ = "timestamp" if isinstance(step, exp.Interval) else "bigint"
    start, end = (build(f"cast($bound as {type_})", bound=series.args[bound]) for bound in ("start", "end"))
    if not isinstance(step, exp.Interval):
        value = build("$start + $number * $step", start=start, number=number, step=step)
        return value, end, build("($end - $start) // $step", start=start, end=end, step=step)
    unit, size = unit_of(step), whole_number(step.this) or 1
    assert unit in MONTHS_IN | SECONDS_IN
    unit, size = ("day", size * 7) if unit == "week" else (unit, size)
    value = build(f"$start + interval ($number * $size) {unit}", start=start, number=number, size=size)
    return value, end, build(f"date_diff('{unit}', $start, $end) // $size", start=start, end=end, size=size)
