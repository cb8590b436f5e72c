"""A value that a user typed, as a condition on a column."""

from datetime import datetime
from decimal import Decimal

from marq_assets.project.types import MAX_DIGITS, TEXT, Column, Kind
from marq_assets.warehouse.syntax import WarehouseSql, quoted


def holds(sql: WarehouseSql, column: Column, text: str) -> str:
    """SQL that is true where the column is exactly that; empty if it never can be. Nothing is rounded to fit."""
    stored, type_ = quoted(column.name), column.type
    try:
        if type_.family == "number":
            number = Decimal(text)
            fits = number.is_finite() and abs(number.adjusted()) < MAX_DIGITS
            return f"{stored} = {sql.literal(number)}" if fits else ""
        if type_.family == "float":
            return f"{stored} = {sql.literal(float(text), type_)}"
        if type_.is_dated:
            return (
                f"{stored} = {sql.literal(datetime.fromisoformat(text), type_ if type_.kind is Kind.INSTANT else None)}"
            )
    except (ValueError, ArithmeticError):
        return ""
    spelled = stored if type_.kind is Kind.TEXT else sql.cast(stored, TEXT)
    return sql.equal(spelled, sql.text(text), TEXT, nullable=False, exact=True)
