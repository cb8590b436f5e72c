import re
import shutil
from datetime import timedelta
from html import unescape

import pytest

from marq_assets.audit.charts import Chart
from marq_assets_tests.postgres_server import skip_unless_ci

pytestmark = pytest.mark.slow_on_postgres
ODD = "<b>$R&D$</b></svg><script> and a name far too long for the side of a chart, or for one line of a phone"

CLIPPED = """texts => texts.filter(text => {
    const [own, chart] = [text, text.ownerSVGElement].map(element => element.getBoundingClientRect());
    return own.left < chart.left || own.right > chart.right || own.top < chart.top || own.bottom > chart.bottom;
}).map(text => text.textContent)"""


def cells(table):
    return [tuple(map(unescape, re.findall("<td[^>]*>(.*?)</td>", row))) for row in table.split("<tr>")[2:]]


def figures(page):
    """The numbers under each chart, by its title."""
    return {re.search("<h3>(.*?)</h3>", x)[1]: cells(x) for x in re.findall("<figure.*?</figure>", page, re.DOTALL)}


@pytest.fixture
def page(site, marq):
    """Two sources' worth of facts in the shipped stars' shape. Two people work all of 2023, and a third until March."""
    site.source(
        "create table person (id int, src text, last_month int); create table month (n int, ends date); "
        "insert into person values (1, 'A', 99), (2, 'B', 99), (3, 'A', 3), (4, 'A', 0); "
        "insert into month select n, date '2023-01-01' + n * interval '1 month' - interval '1 day' "
        "from generate_series(1, 12) as t (n)"
    )
    site.stage("st.person", "select id, src, last_month from person")
    site.stage("st.month", "select n, ends from month", "n")
    rows, active = (
        "from st.person cross join st.month where n <= last_month",
        "case when n < last_month then 1 else 0 end",
    )
    both = "id, n, src as stage_source, 1 as department_key"
    site.model(
        "dm.dim_department",
        f"select 'A' as stage_source, 'S' as setid, 'D' as deptid, '{ODD}' as descr",
        "dimension",
        key="deptid",
        checks={"odd": {"sql": "select 1 as one", "description": ODD}},
    )
    site.model(
        "dm.w_wrkfc_evt_month_f",
        f"select {both}, ends as month_end_dt, 'EMP' as per_org, {active} as headcount, {active} as active_ind, "
        f"0 as hires, 1 - {active} as terminations {rows}",
        key=["id", "n"],
    )
    site.model(
        "dm.fact_payroll",
        f"select {both}, ends as pay_end_dt, cast(1000.25 as decimal(9, 2)) as amount, "
        f"{active} as adds_to_gross {rows}",
        key=["id", "n"],
    )
    site.model(
        "acad.fact_enrollment",
        "select n, id as emplid, 'A' as stage_source, 'T' as strm, date '2023-09-01' as term_begin_dt, "
        f"{active} as enrolled_ind {rows}",
        key=["emplid", "n"],
    )
    site.run()
    site.source("delete from person where id = 4; alter table month rename ends to gone")
    site.attempt()
    ended = marq(site, "report")
    assert ended == (0, f"{site.root / 'report.html'}\n", "")
    return site.root / "report.html"


def test_the_numbers_are_the_warehouses(page):
    text = page.read_text(encoding="utf-8")
    found = figures(text)
    assert found["Load health"] == [("1 Jun", "6", "0", "0"), ("2 Jun", "2", "0", "1")]
    assert [(day, changed) for day, _, changed in found["Rows read and rows changed"]] == [
        ("1 Jun", "16"),
        ("2 Jun", "1"),
    ]
    assert found["Deletes caught"] == [("1 Jun", "0"), ("2 Jun", "1")]
    assert found["Deletes by table"] == [("st.person", "1")]
    assert found["Headcount"][1:3] == [("Feb 2023", "2", "1"), ("Mar 2023", "1", "1")]
    assert found["Turnover"] == [("Dec 2023", f"{100 / (26 / 12):.1f}")]
    assert found["Largest departments"] == [(ODD, "2")]
    assert found["Payroll cost"][1:3] == [("Feb 2023", "2,000.50", "1,000.25"), ("Mar 2023", "1,000.25", "1,000.25")]
    assert found["Costliest departments"] == [(ODD, "26,006.50")]
    assert (found["Enrolment"], found["Seats taken"]) == ([("Sep 2023", "3")], [("Sep 2023", "26")])
    assert re.search("Failed loads</h2>.*st.month.*ends.*Failing checks</h2>.*odd", text, re.DOTALL)
    assert "<script" not in text
    assert re.search(r"Payroll cost</h3>[^\n]*The last month, Dec 2023, may be incomplete", text)
    assert text.count('class="quiet unit"') == len(found)
    assert text.count("too few days of loads") == 2


def test_a_chart_says_what_its_picture_hides():
    top = Chart("Top", "Pay.", "ranked", "department", ["A", "B"], {"pay": [8, -2]}, out_of=34)
    assert (top.notes, top.longest) == (["Pay.", "Only the top 2 of 34 are shown."], 8)
    monthly = Chart("Cost", "Pay.", "stacked", "month", ["Jan", "Feb"], {"pay": [3e9, 2]}, is_open_ended=True)
    assert monthly.notes == ["Pay.", "The last month, Feb, may be incomplete."]
    assert re.search(r">[\d.]+bn<", monthly.svg())


def test_the_morning_questions(site, marq):
    """Eight nights of the log. Each table has the rows that it changed, and the seconds that it took."""
    nights = {
        "flood": ([30, 40, 30, 40, 30, 40, 30, 900], [1] * 8),
        "silent": ([50] * 7 + [0], [1] * 8),
        "payday": ([0, 500, 0, 0, 0, 0, 0, 520], [1] * 8),
        "long_ago": ([30, 30, 30, 30, 900, 30, 30, 30], [1] * 8),
        "slowing": ([5] * 8, [10, 10, 10, 10, 10, 30, 100, 120]),
        "full_on_friday": ([5] * 8, [10] * 7 + [300]),
        "quick": ([5] * 8, [0.1] * 5 + [0.5] * 3),
    }
    for name in nights:
        site.model(f"m.{name}", "select 1 as id", key="id")
    site.run()
    first = site.value("select max(load_time) from etl.load_log")
    rows = (
        f"('m.{name}', 'ok', 'whole', 0, 0, {changed}, 0, '{at}', '{at}', '{at + timedelta(seconds=seconds)}')"
        for name, figures in nights.items()
        for night, (changed, seconds) in enumerate(zip(*figures, strict=True), 1)
        for at in [first + timedelta(days=night)]
    )
    columns = "table_name, status, method, rows_read, inserted, updated, deleted, load_time, started_at, finished_at"
    site.edit(f"insert into etl.load_log ({columns}) values {', '.join(rows)}")
    assert marq(site, "report").status == 0
    text, last = (site.root / "report.html").read_text(encoding="utf-8"), f"{first + timedelta(days=8):%Y-%m-%d}"
    unusual, slower = (cells(re.search(f'id="{part}".*?</div>', text, re.DOTALL)[0]) for part in ("unusual", "slower"))
    assert unusual == [("m.flood", last, "0", "900", "0", "30"), ("m.silent", last, "0", "0", "0", "50")]
    assert slower == [("m.slowing", "1.7 min", "10.0 s")]


@pytest.mark.slow
@pytest.mark.parametrize("site", ["duckdb"], indirect=True)
def test_on_a_phone_it_is_whole_and_legible_and_fetches_nothing(page):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or skip_unless_ci("Chromium is not installed")
    with sync_playwright() as playwright:
        tab, seen = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("request", lambda request: seen.append(request.url))
        tab.on("console", lambda message: seen.append(message.text))
        tab.set_viewport_size({"width": 390, "height": 800})
        tab.goto(page.as_uri(), timeout=0)
        assert seen == [page.as_uri()]
        assert (tab.locator("figure svg").count(), tab.locator("b, script").count()) == (9, 0)
        assert tab.locator(".ranking span").all_text_contents().count(ODD) == 2
        tab.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert tab.locator(".card").evaluate_all("cards => cards.every(x => x.scrollWidth <= x.clientWidth)")
        sizes = "texts => texts.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
        assert min(tab.locator("svg text").evaluate_all(sizes)) >= 10
        assert tab.locator("svg text").evaluate_all(CLIPPED) == []


def test_an_empty_warehouse_a_changed_star_and_wrong_paths(embedded, marq):
    site, out = embedded, embedded.root / "new" / "page.html"
    site.model("dm.fact_payroll", "select 1 as id", key="id")
    assert marq(site, "report", "--out", out).status == 0
    assert "Nothing has been loaded yet" in out.read_text(encoding="utf-8")
    assert not (site.root / "warehouse.duckdb").exists()
    site.run()
    assert marq(site, "report", "--out", out).status == 0
    assert "dm.fact_payroll could not be charted" in out.read_text(encoding="utf-8")
    for wrong in (site.root, site.root / "warehouse.duckdb", out / "below.html"):
        assert marq(site, "report", "--out", wrong).status == 2
    assert site.value("select id from dm.fact_payroll") == 1
