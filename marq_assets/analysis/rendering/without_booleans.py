"""What SQL Server and Oracle have in common: a condition is no value, and a value is no condition."""

from sqlglot import exp

from marq_assets.analysis.rendering.inference import CONDITIONS, NULL
from marq_assets.analysis.rendering.writer import Writer
from marq_assets.project.types import BOOLEAN


class WriterWithoutBooleans(Writer):
    def as_condition(self, node: exp.Expr, text: str) -> str:
        return text if isinstance(node, CONDITIONS) else f"({text}) <> 0"

    def as_value(self, node: exp.Expr, text: str) -> str:
        if isinstance(node, CONDITIONS):
            text = self.cast(f"CASE WHEN {text} THEN 1 WHEN NOT ({text}) THEN 0 END", BOOLEAN)
        return super().as_value(node, text)

    def spell(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Boolean():
                return self.cast(str(int(node.this)), BOOLEAN)
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                left, right = self.operand(node.left), self.operand(node.right)
                same = f"{self.equal(node.left, node.right)} OR ({left} IS NULL AND {right} IS NULL)"
                return f"CASE WHEN {same} THEN 1 ELSE 0 END = {int(isinstance(node, exp.NullSafeEQ))}"
            case exp.Greatest() | exp.Least():
                return self._extreme(list(node.iter_expressions()), ">=" if isinstance(node, exp.Greatest) else "<=")
            case exp.Case() | exp.Coalesce() if self.types.of(node) == NULL:  # SQL Server wants one typed result
                return "NULL"
        return super().spell(node)

    def equal(self, left: exp.Expr, right: exp.Expr) -> str:
        return f"{self.operand(left)} = {self.operand(right)}"

    def _extreme(self, nodes: list[exp.Expr], beats: str) -> str:
        """The first value that no later one beats. NULLs are skipped."""
        values = list(map(self.operand, nodes))
        cases = (
            f"WHEN {' AND '.join(f'({value} {beats} {later} OR {later} IS NULL)' for later in values[position:])}"
            f" THEN {value}"
            for position, value in enumerate(values[:-1], start=1)
        )
        return f"CASE {' '.join(cases)} ELSE {values[-1]} END" if values[1:] else values[0]
