"""Each function that marq renders for other engines, over three made-up rows, and DuckDB's answers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from marq_assets.engine.connections import open_in_memory
from marq_assets.project.project import Project
from marq_assets.project.types import Column
from marq_assets.warehouse.base import Row

_TYPES = {"id": "integer", "i": "integer", "j": "integer", "n": "decimal(9, 2)", "f": "double", "s": "varchar(9)"}
_TYPES |= {"d": "date", "e": "date", "ts": "timestamp"}
_ROWS = (
    ("1", "7", "2", "2.50", "2.5", "' Abc d'", "'2020-01-31'", "'2021-03-01'", "'2020-01-31 23:59:59.5'"),
    ("2", "-7", "3", "-1234.56", "-0.125", "'abc  '", "'2024-02-29'", "'2023-12-31'", "'1999-12-31 01:02:03'"),
    ("3", "null", "1", *["null"] * 6),
)
INPUT_COLUMNS = ", ".join(_TYPES)
INPUTS = " union all ".join(
    "select "
    + ", ".join(f"cast({v} as {type_}) as {name}" for v, (name, type_) in zip(row, _TYPES.items(), strict=True))
    for row in _ROWS
)
# None gives empty text, which Oracle cannot hold.
_OF_A_ROW = """
    i + j * 2 - 1; -i; i / j; i // j; i % j; n * n; abs(n); sign(n); floor(n); ceil(n); trunc(n); round(n, 1); round(f)
    power(i, 2); sqrt(j); ln(j); exp(j); cast(n as integer); cast(f as integer); cast(i as varchar); cast(d as varchar)
    cast(ts as varchar); cast(ts as date); i > j; i in (7, 0); i between 0 and 7; i is distinct from j; not (i < j)
    i > 0 and j > 2 or j = 1; case when i > 0 then 'y' else 'n' end; if(i > 0, i, j); coalesce(i, j); nullif(i, 7)
    greatest(i, j); least(i, j); s = 'abc'; s like '%b_ d'; s ilike '%ABC%'; s || '.'; concat(s, '.'); length(s)
    upper(s); lower(s); trim(s); ltrim(s); rtrim(s); trim(s, 'ad '); substr(s, 2, 3); left(s, 2); right(s, 2)
    replace(s, 'b', 'xx'); strpos(s, 'c'); contains(s, 'A'); starts_with(s, 'ab'); ends_with(s, 'd'); lpad(s, 8, '0')
    year(d); quarter(d); month(d); week(d); day(d); dayofmonth(d); dayofyear(d); dayofweek(d); isodow(d); hour(ts)
    minute(ts); second(ts); extract(year from ts); last_day(e); make_date(2020, j, 1); d + 1; d - e
    d + interval 1 month; date_add(ts, interval 2 day); date_trunc('month', ts); date_diff('month', d, e)
    date_trunc('quarter', date '2020-05-05'); date_diff('day', d, e); strftime(d, '%d.%m.%Y'); current_date > d
    row_number() over (order by i); rank() over (order by i desc); dense_rank() over (order by n)
    percent_rank() over (order by j); cume_dist() over (order by j); ntile(2) over (order by id)
    lag(s) over (order by id); lead(n) over (order by id); first_value(i) over (order by id)
    last_value(i) over (order by id); exists (select 1 as one)
"""
_OF_ALL_ROWS = """
    count(*); count(distinct i); sum(n); avg(j); min(d); max(s); count_if(i > 0); bool_or(i > 0); bool_and(i > 0)
    sum(j) filter (where i > 0); stddev_samp(j); stddev_pop(j); var_samp(j); var_pop(j); arg_max(j, n); arg_min(j, n)
"""


@dataclass(frozen=True)
class Functions:
    """Expressions that one SELECT can hold."""

    expressions: Sequence[str]
    row_id: str

    def select(self, inputs: str = f"({INPUTS})") -> str:
        columns = (f"{expression} as f{place}" for place, expression in enumerate(self.expressions))
        return f"select {self.row_id} as row_id, {', '.join(columns)} from {inputs} as v"

    def duckdbs(self, project: Project) -> tuple[list[Column], list[Row]]:
        with closing(open_in_memory(project)) as duckdb:
            return duckdb.describe(self.select()), duckdb.rows(self.select())

    def differences(self, expected: Iterable[Row], found: Iterable[Row]) -> Iterator[str]:
        """Each row begins with its id."""
        columns = (list(zip(*sorted(rows, key=lambda row: row[0]), strict=True))[1:] for rows in (expected, found))
        wanted, given = columns
        for place, (expression, right) in enumerate(zip(self.expressions, wanted, strict=True)):
            answers = given[place] if given else ()
            if len(answers) != len(right) or not all(map(_is_same, right, answers)):
                yield f"`{expression}` gave {shown(answers)}, and DuckDB {shown(right)}."


def _listed(text: str) -> list[str]:
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


FUNCTIONS = {"of_a_row": Functions(_listed(_OF_A_ROW), "id"), "of_all_rows": Functions(_listed(_OF_ALL_ROWS), "1")}


def shown(values: Iterable[object]) -> str:
    texts = ("NULL" if value is None else repr(value) if isinstance(value, str) else str(value) for value in values)
    return "(" + ", ".join(text if len(text) < 50 else f"{text[:20]}...{text[-20:]}" for text in texts) + ")"


def _is_same(right: object, answer: object) -> bool:
    """An engine may lack dates and booleans, and the last digits of a double are its own."""
    if isinstance(right, float) and isinstance(answer, float | int | Decimal):
        return math.isclose(right, answer, rel_tol=1e-12, abs_tol=1e-12)
    return _as_moment(right) == _as_moment(answer)


def _as_moment(value: object) -> object:
    return datetime.combine(value, time()) if type(value) is date else value
