"""Oracle's spelling, for the SELECTs of staged tables. It needs nothing newer than 12.1."""

from sqlglot import exp

from marq_assets.analysis.rendering.inference import is_float
from marq_assets.analysis.rendering.without_booleans import WriterWithoutBooleans
from marq_assets.analysis.trees import unit_of, whole_number
from marq_assets.project.types import TIMESTAMP, Kind, SqlType

_FORMATS = {
    "year": "YYYY",
    "quarter": "Q",
    "month": "MM",
    "week": "IW",
    "day": "DD",
    "doy": "DDD",
    "hour": "HH24",
    "minute": "MI",
    "second": "SS",
}
_TIME_FORMAT = "'YYYY-MM-DD HH24:MI:SS.FF6'"


class OracleWriter(WriterWithoutBooleans):
    CEILING = "CEIL"
    TYPE_NAMES = {
        **dict.fromkeys((Kind.SMALLINT, Kind.INTEGER), "NUMBER(10)"),
        Kind.BOOLEAN: "NUMBER(1)",
        Kind.BIGINT: "NUMBER(19)",
        Kind.DECIMAL: "NUMBER({size}, {scale})",
        Kind.REAL: "BINARY_FLOAT",
        Kind.DOUBLE: "BINARY_DOUBLE",
        Kind.DATE: "DATE",
        Kind.TIMESTAMP: "TIMESTAMP(6)",
    }
    TEMPLATES = {
        exp.CurrentDate: "TRUNC(SYSDATE)",  # CURRENT_DATE is in the session's zone
        exp.Mod: "MOD({this}, {expression})",
        exp.StrPosition: "INSTR({this}, {substr})",
        exp.LastDay: "TRUNC(LAST_DAY({this}))",
        exp.DateFromParts: "TO_DATE({year} || '-' || {month} || '-' || {day}, 'YYYY-MM-DD')",
        exp.Left: "SUBSTR({this}, 1, CASE WHEN {expression} < 0 THEN LENGTH({this}) ELSE 0 END + {expression})",
        exp.Right: "SUBSTR({this}, CASE WHEN {expression} < 0 THEN 1 - {expression}"
        " ELSE GREATEST(LENGTH({this}) - {expression} + 1, 1) END)",
    }

    def spell(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Select() if not node.args.get("from_"):
                node.set("from_", exp.From(this=exp.var("DUAL")))
            case exp.Table():
                return super().spell(node) or self.table_sql(node, sep=" ")
            case exp.Subquery():
                return self.subquery_sql(node, sep=" ")
            case exp.DPipe():  # Oracle's own skips a NULL
                left, right = self.text(node.left), self.text(node.right)
                tested = [
                    f"{text} IS NOT NULL"
                    for side, text in ((node.left, left), (node.right, right))
                    if not side.is_string
                ]
                return (
                    f"CASE WHEN {' AND '.join(tested)} THEN {left} || {right} END" if tested else f"{left} || {right}"
                )
            case exp.Concat():
                return f"({' || '.join(map(self.text, node.expressions))})"
            case exp.Trim():
                text, blanks, side = self.sql(node.this), self.string(self.blanks(node)), node.text("position").upper()
                text = text if side == "TRAILING" else f"LTRIM({text}, {blanks})"
                return text if side == "LEADING" else f"RTRIM({text}, {blanks})"
            case exp.Substring():
                return self._substring(node)
            case exp.Extract():
                return f"TO_NUMBER(TO_CHAR({self.sql(node.expression)}, '{_FORMATS[unit_of(node)]}'))"
            case exp.TimestampTrunc():
                return self.cast(f"TRUNC({self.sql(node.this)}, '{_FORMATS[unit_of(node)]}')", TIMESTAMP)
        return super().spell(node)

    def set_operation(self, expression: exp.SetOperation) -> str:
        return "MINUS" if isinstance(expression, exp.Except) else super().set_operation(expression)

    def blanks(self, trim: exp.Trim) -> str:
        return trim.text("expression") or " "

    def _substring(self, node: exp.Substring) -> str:
        text, start, length = self.sql(node.this), self.operand(node.args["start"]), self.sql(node, "length")
        if length and (whole_number(node.args["start"]) or 0) < 1:  # places before the first are counted, but empty
            start, length = f"GREATEST({start}, 1)", f"{length} + LEAST({start} - 1, 0)"
        return f"SUBSTR({', '.join(filter(None, (text, start, length)))})"

    def order(self, holder: exp.Expr, needed: bool = False) -> str:
        return super().order(holder) or "ORDER BY NULL" * needed

    def plainly_converted(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        """Every format is given, so that the session's settings play no part."""
        kind = own.kind if own else None
        if wanted.kind is Kind.TEXT:
            format_ = {Kind.DATE: ", 'YYYY-MM-DD'", Kind.TIMESTAMP: f", {_TIME_FORMAT}"}.get(kind or Kind.TEXT, "")
            text = f"TO_CHAR({value}{format_})"
            return f"RTRIM(RTRIM({text}, '0'), '.')" if kind is Kind.TIMESTAMP else text
        if wanted.is_dated and kind is Kind.TEXT:
            value = f"TO_TIMESTAMP({value}, {_TIME_FORMAT})"
        if wanted.kind is Kind.BOOLEAN:
            value = f"ABS(SIGN({value}))"
        if is_float(own) and wanted.is_integer:  # DuckDB takes a half to the even number, and so does REMAINDER
            value = f"{value} - REMAINDER({value}, 1)"
        return f"TRUNC({self.cast(value, wanted)})" if wanted.kind is Kind.DATE else self.cast(value, wanted)

    def rounded(self, value: str) -> str:
        return f"(TRUNC({value} * 2) - TRUNC({value}))"

    def calculated(self, node: exp.Binary, type_: SqlType | None) -> str:
        if isinstance(node, exp.IntDiv):
            return f"TRUNC({self.operand(node.left)} / {self.operand(node.right)})"
        return super().calculated(node, type_)

    def shifted(self, time: exp.Expr, count: str, unit: str) -> str:
        value = self.typed(time, TIMESTAMP)
        if unit == "month":  # an interval fails on 31 January, and ADD_MONTHS moves 28 February to 31 March
            month = f"TRUNC({value}, 'MM')"
            day = (
                f"LEAST(ADD_MONTHS({month}, {count}) + (TRUNC({value}) - {month}), ADD_MONTHS(TRUNC({value}), {count}))"
            )
            count, unit = f"({day} - TRUNC({value}))", "day"
        return f"{value} + NUMTODSINTERVAL({count}, '{unit.upper()}')"
