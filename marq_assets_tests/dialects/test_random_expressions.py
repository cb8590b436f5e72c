"""Constructs nested at random, which is where a missing parenthesis or a wrongly inferred type shows."""

import random
import re

import duckdb
import pytest

from marq_assets_tests.dialects.engines import kinds, same_answers

# A capital letter stands for an expression of that type: Integer, Number, Text, Date or Boolean.
FORMS = {
    "I": "i; j; 2; -3; 0 :: I + I; I - I; I * I; I // nullif(I, 0); I % 3; -I; abs(I); length(T)::integer; B::integer; "
    "N::integer; strpos(T, T)::integer; day(D)::integer; (D - D)::integer; date_diff('month', D, D)::integer",
    "N": "n; 1.25; -0.5 :: N + I; N - N; N * N; N * I; round(N, 1); floor(N); coalesce(N, I); (I / 8)::decimal(18, 2)",
    "T": "s; t; g; 'a'; 'B'; '' :: T || T; T || I; concat(T, N); trim(T); lower(T); substr(T, I, I); left(T, I); "
    "right(T, I); replace(T, 'b', T); lpad(T, 3, '0'); D::varchar; B::varchar; strftime(D, '%d/%m')",
    "D": "d; e; date '2020-02-29' :: D + I % 99; D - 1; last_day(D); (D + interval (I % 99) month)::date; "
    "date_trunc('week', D)::date",
    "B": "b; true; i > j :: B and B; B or B; not B; I < N; T <= T; T = T; D > D; B = B; T is null; I in (I, 7); "
    "T is distinct from T; N between I and N; B is not true; contains(T, T); T not in ('a', T)",
}
OF_ANY_TYPE = "coalesce(X, X); nullif(X, X); case when B then X else X end; greatest(X, X); if(B, X, null)"


def expression(type_, depth, dice):
    leaves, forms = FORMS[type_].split(" :: ")
    if not depth or dice.random() < 0.15:
        return dice.choice(leaves.split("; "))
    form = dice.choice(f"{forms}; {OF_ANY_TYPE.replace('X', type_)}".split("; "))
    return re.sub(r"(?<!')\b[INTDB]\b", lambda hole: f"({expression(hole[0], depth - 1, dice)})", form)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_engines_agree(seed, engines):
    dice, answered = random.Random(seed), 0
    for _ in range(100):
        sql = f"select id, {expression(dice.choice('INTDB'), 3, dice)} as value from x.v"
        try:
            if engines["duckdb"].connection.sql(sql).types[1] == '"NULL"':
                continue  # DuckDB saw that it is always NULL, and forgot its type
            engines["duckdb"].answer(sql)
        except duckdb.DataError:
            continue  # an overflow
        expected, found = same_answers(sql, engines, "postgres")
        assert kinds(found) == kinds(expected), sql
        same_answers(sql, engines, "tsql")
        answered += 1
    assert answered > 80
