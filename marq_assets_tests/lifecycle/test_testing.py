"""`marq test`."""

import textwrap

import pytest

PAY_TOTAL = """
    table = "dm.pay_total"
    expect = [{ emplid = "A", total = 30 }, { total = 1.5 }]

    [given]
    "ps.pay" = [
        { id = 1, emplid = "A", amount = 10 },  # a { in a comment
        { id = 2, emplid = "A", amount = 20 },
        { id = 3, amount = 1.50 },
        { id = 4, emplid = "A", amount = 99, stage_deleteflag = 1 },
    ]
    """


def example(site, name, text):
    path = site.root / "tests" / f"{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip(), encoding="utf-8")


@pytest.fixture
def payroll(embedded):
    """Neither its source nor its warehouse exists."""
    embedded.warehouse_url = "postgresql://marq:${UNSET}@127.0.0.1:1/none"
    embedded.stage("ps.pay", "select id, emplid, dept, paid_on, amount from pay", types={"id": "integer"})
    embedded.stage("ps.dept", "select dept, effdt, name from dept", key=["dept", "effdt"], source="unserved")
    embedded.model("dm.pay_total", "select emplid, sum(amount) as total from ps.pay group by emplid", key="emplid")
    return embedded


def test_a_difference_is_shown_and_a_name_chooses_tests(payroll, marq):
    example(payroll, "pay/total", PAY_TOTAL)
    example(payroll, "near", PAY_TOTAL.replace("total = 30", "total = 30.004"))
    example(payroll, "twice", PAY_TOTAL.replace("{ total = 1.5 }", "{ total = 1.5 }, { total = 1.5 }"))
    ended = marq(payroll, "test")
    lines = [line.split() for line in ended.out.splitlines()]
    assert ended.status == 1 and ["ok", "pay/total"] in lines and "3 tests: 2 failed" in ended.out
    assert [line for line in lines if line and line[0] in ("expected", "got")] == [
        ["expected", "A", "30.004"],
        ["got", "A", "30.00"],
        ["expected", "NULL", "1.5"],
    ]
    assert [marq(payroll, "test", name).status for name in ("pay", "tests/pay/total.toml", "totl")] == [0, 0, 2]


def test_dimensions_facts_views_and_histories(payroll, marq):
    payroll.model("dm.dim_dept", "select dept, effdt, name from ps.dept", "dimension", key="dept", effective="effdt")
    payroll.model("dm.dim_day", "select distinct paid_on as day from ps.pay", "dimension", key="day")
    recent = "select *, year(paid_on) as year from ps.pay where amount > $least and paid_on <= current_date"
    payroll.model("dm.recent", recent, "view", vars={"least": 0})
    lookups = {
        "dept_key": {"dimension": "dm.dim_dept", "on": "dept", "at": "paid_on"},
        "day_key": {"dimension": "dm.dim_day", "on": "paid_on"},
    }
    payroll.model("dm.fact_pay", "select id, dept, paid_on, year from dm.recent", "fact", key="id", lookups=lookups)
    payroll.model("dm.edits", "select id, count(*) as versions from ps_psa.pay group by id", key="id")
    example(
        payroll,
        "versions",
        """
        table = "dm.dim_dept"
        today = 2021-06-01
        expect = [
            { name = "Maths", effective_from = 2020-01-01, effective_to = 2022-01-01, is_current = 1 },
            { name = "Stats", effective_from = 2022-01-01, effective_to = 9999-12-31, is_current = 0 },
        ]
        [given]
        ps.dept = [
            { dept = "D", effdt = 2020-01-01, name = "Maths" },
            { dept = "D", effdt = 2021-01-01, name = "Maths" },
            { dept = "D", effdt = 2022-01-01, name = "Stats" },
        ]
        """,
    )
    example(
        payroll,
        "through_the_view",
        """
        table = "dm.fact_pay"
        today = 2024-01-01
        expect = [
            { id = 1, dept_key = 7, day_key = -1, year = 2021 }, { id = 2, dept_key = 8, day_key = -1, year = 2023 },
        ]
        [vars]
        least = 5
        [given]
        "dm.dim_dept" = [
            { dept_key = 7, dept = "D", effective_to = 2022-01-01 },
            { dept_key = 8, dept = "D", effective_from = 2022-01-01 },
        ]
        "ps.pay" = [
            { id = 1, dept = "D", paid_on = 2021-05-01, amount = 6 },
            { id = 2, dept = "D", paid_on = 2023-05-01, amount = 6 },
            { id = 3, dept = "D", paid_on = 2023-05-01, amount = 5 },
            { id = 4, dept = "D", paid_on = 2024-05-01, amount = 6 },
        ]
        """,
    )
    example(payroll, "view", 'table = "dm.fact_pay"\nexpect = [{ dept_key = -1 }]\ngiven."dm.recent" = [{ id = 1 }]')
    example(payroll, "empty", 'table = "dm.recent"\nexpect = []')
    history = '[{ id = 1, psa_valid_to = 2024-01-01 }, { id = 1 }]\n[types]\n"ps_psa.pay" = { id = "bigint" }'
    example(payroll, "history", f'table = "dm.edits"\nexpect = [{{ versions = 2 }}]\n[given]\n"ps_psa.pay" = {history}')
    payroll.model("old.budget", "select dept, amount from old.budget", "external")
    payroll.stage("ps.swipe", "select dept, card from swipe", key=None, keyless=True, mask={"card": "last4"})
    payroll.model("dm.bag", "select dept, amount from old.budget join ps.swipe using (dept)", keyless=True)
    twice = "given.old.budget = [{ dept = 1, amount = 2 }]\ngiven.ps.swipe = [{ dept = 1 }, { dept = 1 }]"
    example(payroll, "bag", f'table = "dm.bag"\nexpect = [{{ amount = 2 }}, {{ amount = 2 }}]\n{twice}')
    ended = marq(payroll, "test")
    assert ended.status == 0 and "6 tests: all passed" in ended.out, ended
    assert sorted(path.name for path in payroll.root.iterdir()) == ["marq.toml", "sql", "tests"]


def test_a_mistake_is_named_with_its_file_line_and_cure(payroll, marq):
    mistakes = {
        ("pay_total", "pay_totl"): "line 1: the project has no table `dm.pay_totl`. Did you mean `dm.pay_total`?",
        ("dm.pay_total", "ps.pay"): "line 1: ps.pay is not a model",
        ("expect", "expected"): "line 2: unknown setting `expected`. Did you mean `expect`?",
        ("{ total", "{ totl"): "line 2: dm.pay_total has no column `totl`. Did you mean `total`?",
        ('"ps.pay"', '"ps.pays"'): "line 5: dm.pay_total does not read `ps.pays`. Did you mean `ps.pay`?",
        ("amount = 20", "amont = 20"): "line 7: ps.pay has no column `amont`. Did you mean `amount`?",
        ("id = 3,", "id = 3.5,"): "line 8: `id` of ps.pay is integer, which cannot hold `3.5`",
        ("amount = 99", 'amount = "x"'): "line 9: `amount` of ps.pay is decimal(18, 2), which cannot hold `x`",
        ("[given]", 'today = "soon"\n[given]'): "line 4: `today` cannot be read. Write a date with no quotes",
        ("[given]", '[types]\n"ps.pay" = { id = "big" }\n[given]'): "line 5: `big` is not a type",
        ("[given]", "[vars]\nstart = 1\n[given]"): "line 5: dm.pay_total has no variable `start`",
        ("id = 2,", "id = 2"): "(at line 7",
    }
    for number, (right, wrong) in enumerate(mistakes):
        example(payroll, f"wrong_{number:02}", textwrap.dedent(PAY_TOTAL).replace(right, wrong))
    ended = marq(payroll, "test")
    assert ended.status == 2
    for number, (line, words) in enumerate(zip(ended.err.splitlines(), mistakes.values(), strict=True)):
        assert f"tests/wrong_{number:02}.toml" in line and words in line
