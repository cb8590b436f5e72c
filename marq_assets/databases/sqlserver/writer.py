"""SQL Server's spelling: 2019's for a warehouse, and 2016's for a source."""

from sqlglot import exp

from marq_assets.analysis.rendering.inference import is_float
from marq_assets.analysis.rendering.values import OPERATORS
from marq_assets.analysis.rendering.without_booleans import WriterWithoutBooleans
from marq_assets.analysis.trees import unit_of, whole_number
from marq_assets.project.types import BIGINT, MAX_DIGITS, TEXT, TIMESTAMP, Kind, SqlType

_BINARY = "COLLATE Latin1_General_100_BIN2"
_LONGEST_NVARCHAR = 4000
_LONGEST_MAX = 2**30
_END = "N'.'"  # put after text, it keeps SQL Server from dropping the blanks at its end
_DATE_PARTS = {"doy": "dayofyear", "week": "iso_week"}
_DIGITS = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"
_BILLION_ROWS = " CROSS JOIN ".join(f"{_DIGITS} AS digit_{place} (n)" for place in range(9))


def _length(text: str) -> str:
    return f"(LEN({text} + {_END}) - 1)"


class TsqlWriter(WriterWithoutBooleans):
    SUMS_IN_OWN_TYPE = True
    CTE_RECURSIVE_KEYWORD_REQUIRED = False
    TYPE_NAMES = {kind: kind.name for kind in Kind} | {
        Kind.BOOLEAN: "BIT",
        Kind.DECIMAL: "DECIMAL({size}, {scale})",
        Kind.DOUBLE: "FLOAT",
        Kind.BINARY: "VARBINARY(MAX)",
        Kind.TIME: "TIME(6)",
        Kind.TIMESTAMP: "DATETIME2(6)",
        Kind.INSTANT: "DATETIMEOFFSET(6)",
    }
    ON_DOUBLES = {
        **WriterWithoutBooleans.ON_DOUBLES,
        exp.Ln: "LOG",
        exp.StddevSamp: "STDEV",
        exp.StddevPop: "STDEVP",
        exp.Variance: "VAR",
        exp.VariancePop: "VARP",
    }
    TEMPLATES = {
        exp.CurrentDate: "CAST(SYSDATETIME() AS DATE)",
        exp.Sign: "CAST(SIGN({this}) AS SMALLINT)",
        exp.Length: f"CAST({_length('{this}')} AS BIGINT)",
        exp.StrPosition: "CAST(CASE WHEN DATALENGTH({substr}) = 0 AND {this} IS NOT NULL THEN 1"
        " ELSE CHARINDEX({substr}, {this}) END AS BIGINT)",
        exp.LastDay: "EOMONTH({this})",
        exp.DateFromParts: "DATEFROMPARTS({year}, {month}, {day})",
        exp.GenerateSeries: "(SELECT TOP (CASE WHEN {end} >= 0 THEN {end} + 1 ELSE 0 END)"
        f" ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) - 1 AS n FROM {_BILLION_ROWS})",
    }

    @property
    def is_for_2016(self) -> bool:
        """A source may be that old. A warehouse is 2019 or later, and its columns' types are known."""
        return self.upper_case

    def spell(self, node: exp.Expr) -> str | None:
        return (
            self._clause(node) or self._comparison(node) or self._text(node) or self._other(node) or super().spell(node)
        )

    def _clause(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Select() if (limit := node.args.get("limit")) and whole_number(limit.expression) == 0:
                return f"SELECT TOP (0) * FROM ({self.select_sql(node)}) AS no_rows"  # FETCH takes no 0
            case exp.Ordered():
                key, descends = self.operand(node.this), bool(node.args.get("desc"))
                nulls = f"CASE WHEN {key} IS NULL THEN 1 ELSE 0 END{' DESC' * descends}, "
                return f"{nulls * (descends == bool(node.args.get('nulls_first')))}{key}{' DESC' * descends}"
            case exp.Order(parent=exp.Select()):
                return f" {self.order(node, needed=True)}"
        return None

    def offset_limit_modifiers(
        self, expression: exp.Expr, fetch: bool, limit: exp.Fetch | exp.Limit | None
    ) -> list[str]:
        """FETCH needs an OFFSET, which needs an ORDER BY, which in a subquery needs an OFFSET."""
        order, offset = expression.args.get("order"), self.sql(expression, "offset")
        if not (order or offset or limit):
            return []
        fetched = self.sql(limit) if limit and whole_number(limit.expression) else ""
        return ["" if order else f" {self.order(expression, needed=True)}", offset or " OFFSET 0 ROWS", fetched]

    def order(self, holder: exp.Expr, needed: bool = False) -> str:
        return super().order(holder) or "ORDER BY (SELECT NULL)" * needed

    def _comparison(self, node: exp.Expr) -> str | None:
        """`=` ignores blanks at the end. Only a comparison of two columns is left so, to agree with GROUP BY."""
        match node:
            case exp.EQ() if not all(isinstance(side, exp.Column) for side in node.iter_expressions()):
                return self.equal(node.left, node.right)
            case exp.NEQ() if self._are_text(node.left, node.right):
                return f"{self._ended(node.left)} <> {self._ended(node.right)}"
            case exp.In() if node.expressions and self._are_text(node.this, *node.expressions):
                ended = f"{self._ended(node.this)} IN ({', '.join(map(self._ended, node.expressions))})"
                return f"({super().spell(node)} AND {ended})"
            case exp.Nullif() if self._are_text(node.this, node.expression):
                same = f"{self._ended(node.this)} = {self._ended(node.expression)}"
                return f"CASE WHEN {same} THEN NULL ELSE {self.sql(node.this)} END"
        return None

    def equal(self, left: exp.Expr, right: exp.Expr) -> str:
        padded = super().equal(left, right)  # which an index can serve
        return f"({padded} AND {self._ended(left)} = {self._ended(right)})" if self._are_text(left, right) else padded

    def _are_text(self, *nodes: exp.Expr) -> bool:
        common = self.types.common(nodes)
        return common is not None and common.kind is Kind.TEXT

    def _ended(self, node: exp.Expr) -> str:
        return self.string(f"{node.name}.") if node.is_string else f"{self.operand(node)} + {_END}"

    def _text(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Literal(is_string=True) if not self._meets_a_column(node):
                return f"({self.string(node.name)} {_BINARY})"
            case exp.DPipe():
                return f"{self._roomy(node.left, node)} + {self._spelled(node.right)}"
            case exp.Concat() if not isinstance(node, exp.ConcatWs):
                first, *rest = node.expressions
                return f"CONCAT({', '.join([self._roomy(first, node), *map(self._spelled, rest), self.string('')])})"
            case exp.ConcatWs() if self.is_for_2016:
                separator, *values = node.expressions
                joined = ", ".join(f"{self._roomy(separator, node)} + {self._spelled(value)}" for value in values)
                kept_from = len(separator.name.encode("utf-16-le")) // 2 + 1
                return f"SUBSTRING(CONCAT({joined}, {self.string('')}), {kept_from}, {_LONGEST_MAX})"
            case exp.ConcatWs():
                separator, *values = node.expressions
                return f"CONCAT_WS({', '.join([self._roomy(separator, node), *map(self._spelled, values)])}, NULL)"
            case exp.GroupConcat():
                ordered = isinstance(node.this, exp.Order)
                value, order = (node.this.this, self.order(node.this)) if ordered else (node.this, "")
                separator = node.args.get("separator") or exp.Literal.string(",")
                between = self.string(separator.name) if separator.is_string else self.sql(separator)
                return f"STRING_AGG({self._roomy(value, node)}, {between}){order and f' WITHIN GROUP ({order})'}"
            case exp.Trim():
                return self._trimmed(node)
            case exp.Substring():
                text, start = self.operand(node.this), self.operand(node.args["start"])
                return f"SUBSTRING({text}, {start}, {self.sql(node, 'length') or f'DATALENGTH({text})'})"
            case exp.Left() | exp.Right():
                text, count = self.operand(node.this), self.operand(node.expression)
                if (whole_number(node.expression) or 0) <= 0:  # a negative count is how many to leave out
                    kept = f"{_length(text)} + {count}"
                    count = (
                        f"CASE WHEN {count} >= 0 THEN {count} WHEN {kept} > 0 THEN {kept} WHEN {count} < 0 THEN 0 END"
                    )
                return f"{node.sql_name()}({text}, {count})"
            case exp.Pad():
                text, size = self.operand(node.this), self.sql(node.expression)
                fill = f"LEFT(REPLICATE({self.sql(node, 'fill_pattern')}, {size}), {size} - {_length(text)})"
                padded = f"{fill} + {text}" if node.args.get("is_left") else f"{text} + {fill}"
                return f"CASE WHEN {_length(text)} >= {size} THEN LEFT({text}, {size}) ELSE {padded} END"
        return None

    def _meets_a_column(self, literal: exp.Expr) -> bool:
        """Then it needs no collation of its own, for the warehouse's columns have theirs."""
        holder = literal.parent
        if isinstance(holder, exp.Predicate | exp.Nullif) and holder.this is not literal:
            return isinstance(holder.this, exp.Column) and self.types.of(holder.this) is not None
        if isinstance(holder, exp.Coalesce):
            return self.types.kind(holder) not in (Kind.TEXT, None)
        return isinstance(holder, exp.Cast)

    def _spelled(self, node: exp.Expr) -> str:
        return self.text(node) if self.types.of(node) else self.convert(self.operand(node), None, TEXT)

    def _roomy(self, part: exp.Expr, whole: exp.Expr) -> str:
        """Joined text is cut at 4,000 characters without a word, unless one part has no limit."""
        size = (self.types.of(whole) or TEXT).size
        text = self._spelled(part)
        return text if size and size <= _LONGEST_NVARCHAR else f"CAST({text} AS NVARCHAR(MAX))"

    def _trimmed(self, node: exp.Trim) -> str:
        """Before 2022, only TRIM takes a list of characters. A mark shields the end that is to stay."""
        blanks, text, side = self.blanks(node), self.operand(node.this), node.text("position").upper()
        mark = self.string(next(chr(code) for code in range(ord("!"), 0xD000) if chr(code) not in blanks))
        if self.is_for_2016:
            return self._trimmed_by_lengths(self._spelled(node.this), blanks, side, mark)
        shielded = {"LEADING": f"{text} + {mark}", "TRAILING": f"{mark} + {text}"}.get(side)
        trimmed = f"TRIM({self.string(blanks)} FROM {shielded or text})"
        keep = "LEFT" if side == "LEADING" else "RIGHT"
        return f"{keep}({trimmed}, {_length(trimmed)} - 1)" if shielded else trimmed

    def _trimmed_by_lengths(self, text: str, blanks: str, side: str, mark: str) -> str:
        """TRIM came in 2017. With just the listed characters made blanks, LTRIM and LEN tell how much is to stay."""
        if blanks == " ":
            text = text if side == "TRAILING" else f"LTRIM({text})"
            return text if side == "LEADING" else f"RTRIM({text})"
        blanked = text = f"({text} {_BINARY})"
        if " " not in blanks:
            blanked = f"REPLACE({blanked}, N' ', {mark})"
        for character in blanks.replace(" ", ""):
            blanked = f"REPLACE({blanked}, {self.string(character)}, N' ')"
        if side == "LEADING":
            return f"RIGHT({text}, {_length(f'LTRIM({blanked})')})"
        kept = f"LEFT({text}, LEN({blanked}))"
        return kept if side == "TRAILING" else f"RIGHT({kept}, LEN(LTRIM({blanked})))"

    def _other(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Literal() if self.types.of(node) == BIGINT:  # past 2 ** 31 it would be a decimal
                return self.cast(node.name, BIGINT)
            case exp.Count():
                return f"COUNT_BIG({self.sql(node.this) or '*'}){self.over(node)}"
            case exp.Extract():
                unit, time = unit_of(node), node.expression
                value = self.typed(time, TIMESTAMP) if unit in ("hour", "minute", "second") else self.operand(time)
                return self.cast(f"DATEPART({_DATE_PARTS.get(unit, unit)}, {value})", BIGINT)
            case exp.TimestampTrunc():
                unit, time = unit_of(node), self.typed(node.this, TIMESTAMP)
                origin = (
                    self.cast(time, SqlType(Kind.DATE)) if unit in ("hour", "minute") else self.string("0001-01-01")
                )
                origin = self.cast(origin, TIMESTAMP)
                start = f"DATEADD({unit}, DATEDIFF({unit}, {origin}, {time}), {origin})"
                return self.cast(start, SqlType(Kind.INSTANT)) if self.types.kind(node) is Kind.INSTANT else start
        return None

    def pattern(self, like: exp.Like) -> str:
        if like.right.is_string and "[" not in like.right.name:
            return super().pattern(like)
        return f"REPLACE({self.operand(like.right)}, N'[', N'[[]')"

    def plainly_converted(self, value: str, own: SqlType | None, wanted: SqlType) -> str:
        if wanted.kind is Kind.TEXT:
            size = wanted.size if wanted.size and wanted.size <= _LONGEST_NVARCHAR else "MAX"
            if own and own.kind is Kind.TIMESTAMP:  # no zeros end a fraction, and no point a whole second
                value = f"CONVERT(NVARCHAR(26), {self.cast(value, TIMESTAMP)}, 121)"
                zeros_cut = f"REPLACE(REPLACE({value}, N'0', N' '), N'.', N' ')"  # LEN skips blanks at the end
                value = f"LEFT({value}, 19 + LEN(SUBSTRING({zeros_cut}, 20, 7)))"
            if own is None or own.kind is Kind.DATE:
                value = f"CONVERT(NVARCHAR({size}), {value}, 121)"
            else:
                value = f"CAST({value} AS NVARCHAR({size}))"
            return f"({value} {_BINARY})"
        if is_float(own) and wanted.is_integer:  # DuckDB takes a half to the even number
            is_half = f"ABS({value} - ROUND({value}, 0, 1)) = 0.5"
            value = f"CASE WHEN {is_half} THEN 2 * ROUND({value} / 2, 0) ELSE ROUND({value}, 0) END"
        return self.cast(value, wanted)

    def calculated(self, node: exp.Binary, type_: SqlType | None) -> str:
        """A result that could pass 38 digits would lose places without a word. Cast so, its operands fail instead."""
        if type_ is None or type_.size != MAX_DIGITS or not type_.scale:
            return super().calculated(node, type_)
        if not isinstance(node, exp.Mul):
            return f" {OPERATORS[type(node)]} ".join(
                self.cast(self.sql(side), type_) for side in (node.left, node.right)
            )
        if type_.scale <= 6:  # which a product always keeps
            return super().calculated(node, type_)
        factors = sorted((node.left, node.right), key=self._digits)
        small = min(self._digits(factors[0]), 18)
        return " * ".join(
            self.cast(self.sql(factor), SqlType(Kind.DECIMAL, digits, (self.types.of(factor) or type_).scale))
            for factor, digits in zip(factors, (small, MAX_DIGITS - 1 - small), strict=True)
        )

    def _digits(self, number: exp.Expr) -> int:
        return (self.types.of(number) or BIGINT).size or 19

    def shifted(self, time: exp.Expr, count: str, unit: str) -> str:
        keeps_type = self.types.kind(time) in (Kind.INSTANT, Kind.TIME)
        return f"DATEADD({unit}, {count}, {self.operand(time) if keeps_type else self.typed(time, TIMESTAMP)})"

    def days_between(self, start: str, end: str) -> str:
        return f"DATEDIFF(day, {start}, {end})"

    def days_after(self, day: str, count: str) -> str:
        return f"DATEADD(day, {count}, {day})"
