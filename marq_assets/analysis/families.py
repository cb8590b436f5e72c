"""The family of a column's type, where it is certain. Across families, equal is not the same: '01' equals 1."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from marq_assets.analysis.lineage import Field, Lineage, Origin
from marq_assets.analysis.rendering.constructs import cast_type
from marq_assets.project.types import DATE, INTEGER, TEXT

_ANY = "null"  # of a bare NULL, which takes the type of what it meets
_FIXED: dict[str, tuple[type[exp.Expr], ...]] = {
    TEXT.family: (exp.Upper, exp.Lower, exp.Trim, exp.Pad, exp.Replace, exp.Left, exp.Right, exp.TimeToStr),
    INTEGER.family: (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Year, exp.Month, exp.Length),
    DATE.family: (exp.CurrentDate, exp.LastDay, exp.DateFromParts),
    _ANY: (exp.Null,),
}
_AS_FIRST_ARGUMENT = (
    *(exp.Paren, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Neg, exp.Nullif, exp.Substring, exp.TimestampTrunc),
    *(exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.AnyValue, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue),
)
_AS_ALL_ARGUMENTS = (exp.Coalesce, exp.Greatest, exp.Least, exp.DPipe, exp.Concat, exp.Add, exp.Mul, exp.Mod)


class Families:
    """Answers None for whatever it is not sure of."""

    def __init__(self, lineage: Lineage, stored: Callable[[Origin], str | None]) -> None:
        self._lineage, self._stored = lineage, stored

    def agree(self, first: Field, second: Field) -> bool:
        return (family := self._of(first)) is not None and family == self._of(second)

    def _of(self, own: Field | None) -> str | None:
        ends = self._lineage.ends(own) if own else ()
        return _shared(self._stored(end.origin) if end.origin else self._computed(end.value) for end in ends)

    def _computed(self, node: exp.Expr | None) -> str | None:
        match node:
            case exp.Column():
                return self._of(self._lineage.field(node))
            case exp.Cast():
                return type_.family if (type_ := cast_type(node)) else None
            case exp.Literal():
                return TEXT.family if node.is_string else INTEGER.family if node.is_int else None
            case exp.Case():
                results = (*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default"))
                return _shared(map(self._computed, filter(None, results)))
        if isinstance(node, _AS_FIRST_ARGUMENT):
            return self._computed(node.this)
        if isinstance(node, _AS_ALL_ARGUMENTS):
            shared = _shared(map(self._computed, node.iter_expressions()))
            return shared if shared == TEXT.family or not isinstance(node, exp.DPipe | exp.Concat) else None
        return next((family for family, kinds in _FIXED.items() if isinstance(node, kinds)), None)


def _shared(families: Iterable[str | None]) -> str | None:
    found = set(families)
    known = found - {_ANY} or found
    return known.pop() if len(known) == 1 else None
