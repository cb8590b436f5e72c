"""PostgreSQL's spelling."""

from sqlglot import exp

from marq_assets.analysis.rendering.inference import is_float
from marq_assets.analysis.rendering.writer import Writer
from marq_assets.analysis.trees import unit_of, whole_number
from marq_assets.project.types import BIGINT, DOUBLE, INTEGER, TIMESTAMP, Kind, SqlType

_BY_BYTES = 'COLLATE "C"'
_BY_UNICODE = 'COLLATE "und-x-icu"'  # under "C", only A to Z have a case


class PostgresWriter(Writer):
    TYPE_NAMES = {kind: kind.name for kind in Kind} | {
        Kind.DECIMAL: "NUMERIC({size}, {scale})",
        Kind.DOUBLE: "DOUBLE PRECISION",
        Kind.BINARY: "BYTEA",
        Kind.INSTANT: "TIMESTAMPTZ",
    }
    TEMPLATES = {
        exp.NullSafeEQ: "{this} IS NOT DISTINCT FROM {expression}",
        exp.NullSafeNEQ: "{this} IS DISTINCT FROM {expression}",
        exp.Sign: "CAST(SIGN({this}) AS SMALLINT)",
        exp.Length: "CAST(LENGTH({this}) AS BIGINT)",
        exp.StrPosition: "CAST(STRPOS({this}, {substr}) AS BIGINT)",
        exp.Left: "LEFT({this}, CAST({expression} AS INTEGER))",
        exp.Right: "RIGHT({this}, CAST({expression} AS INTEGER))",
        # ICU would turn these letters into two, or into a word's final form.
        exp.Upper: f"(UPPER(REPLACE({{this}}, 'ß', 'ẞ') {_BY_UNICODE}) {_BY_BYTES})",
        exp.Lower: f"(LOWER(TRANSLATE({{this}}, '\u0130\u03a3', 'i\u03c3') {_BY_UNICODE}) {_BY_BYTES})",
        exp.LastDay: "CAST(DATE_TRUNC('month', CAST({this} AS TIMESTAMP)) + INTERVAL '1 month -1 day' AS DATE)",
        exp.DateFromParts: "MAKE_DATE(CAST({year} AS INTEGER), CAST({month} AS INTEGER), CAST({day} AS INTEGER))",
        exp.GenerateSeries: "GENERATE_SERIES(0, CAST({end} AS BIGINT))",
    }

    def spell(self, node: exp.Expr) -> str | None:
        match node:
            case exp.DPipe():
                return f"{self._spelled(node.left)} || {self._spelled(node.right)}"
            case exp.Concat() | exp.ConcatWs():
                return f"{node.sql_name()}({', '.join(map(self.text, node.expressions))})"
            case exp.Trim():
                side = {"LEADING": "L", "TRAILING": "R"}.get(node.text("position").upper(), "B")
                return f"{side}TRIM({self.sql(node.this)}, {self.string(self.blanks(node))})"
            case exp.Substring():
                numbers = (self.typed(node.args[part], INTEGER) for part in ("start", "length") if node.args.get(part))
                return f"SUBSTR({self.sql(node.this)}, {', '.join(numbers)})"
            case exp.Greatest() | exp.Least():
                common = self.types.of(node)
                write = self.sortable if common and common.kind is Kind.TEXT else self.sql
                return f"{node.sql_name()}({', '.join(map(write, node.iter_expressions()))})"
            case exp.Extract():
                part = f"EXTRACT({unit_of(node).upper()} FROM {self._as_time(node.expression)})"
                return self.cast(f"FLOOR({part})" if unit_of(node) == "second" else part, BIGINT)
            case exp.TimestampTrunc():
                return f"DATE_TRUNC('{unit_of(node)}', {self._as_time(node.this)})"
            case exp.GroupConcat():
                ordered = isinstance(node.this, exp.Order)
                value, order = (node.this.this, self.sql(node.this)) if ordered else (node.this, "")
                return f"STRING_AGG({self._spelled(value)}, {self.sql(node, 'separator') or self.string(',')}{order})"
        return super().spell(node)

    def _spelled(self, node: exp.Expr) -> str:
        return self.text(node) if self.types.of(node) else f"CAST({self.sql(node)} AS TEXT)"

    def _as_time(self, node: exp.Expr) -> str:
        """Left to itself, PostgreSQL takes a date for a time with a zone."""
        return self.operand(node) if self.types.kind(node) in (Kind.INSTANT, Kind.TIME) else self.typed(node, TIMESTAMP)

    def sortable(self, node: exp.Expr) -> str:
        return f"{self.operand(node)} {_BY_BYTES}" if self.types.kind(node) is Kind.TEXT else self.operand(node)

    def pattern(self, like: exp.Like) -> str:
        return super().pattern(like) + ("" if isinstance(like.parent, exp.Escape) else " ESCAPE ''")

    def plainly_converted(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        kind = own.kind if own else None
        if wanted.kind is Kind.TEXT:
            return f"({self.cast(value, wanted)} {_BY_BYTES})"
        if wanted.kind is Kind.BOOLEAN and own and (own.family == "number" or is_float(own)):
            return f"({value} <> 0)"
        return self.cast(self.cast(value, INTEGER) if kind is Kind.BOOLEAN and wanted != own else value, wanted)

    def rounded(self, value: str) -> str:
        """ROUND would take a half to the even number. From 2 ** 52 on, every double is whole."""
        return f"CASE WHEN ABS({value}) < {2**52} THEN TRUNC({value} * 2) - TRUNC({value}) ELSE {value} END"

    def divided(self, dividend: str, divisor: str, node: exp.Expr) -> str:
        if whole_number(node) or (isinstance(node, exp.Nullif) and whole_number(node.expression) == 0):
            return f"{dividend} / {divisor}"
        # The NULLIF is for constants, which PostgreSQL divides while it plans, whatever the CASE says.
        infinite = f"{dividend} * {self.cast(self.string('Infinity'), DOUBLE)}"
        return f"CASE WHEN {divisor} = 0 THEN {infinite} ELSE {dividend} / NULLIF({divisor}, 0) END"

    def shifted(self, time: exp.Expr, count: str, unit: str) -> str:
        return f"{self._as_time(time)} + {count} * INTERVAL '1 {unit}'"
