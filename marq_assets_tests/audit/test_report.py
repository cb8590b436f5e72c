import re
import shutil
from html import unescape

import pytest

from marq_assets_tests.postgres_server import skip_unless_ci

pytestmark = pytest.mark.slow_on_postgres
ODD = "<b>$R&D$</b></svg><script>"


def figures(page):
    """The numbers under each chart, by its title."""
    return {
        re.search("<h3>(.*?)</h3>", figure)[1]: [
            tuple(map(unescape, re.findall("<td[^>]*>(.*?)</td>", row))) for row in figure.split("<tr>")[2:]
        ]
        for figure in re.findall("<figure.*?</figure>", page, re.DOTALL)
    }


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


@pytest.mark.slow
@pytest.mark.parametrize("site", ["duckdb"], indirect=True)
def test_in_a_browser_it_fetches_nothing_and_text_stays_text(page):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or skip_unless_ci("Chromium is not installed")
    with sync_playwright() as playwright:
        tab, seen = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("request", lambda request: seen.append(request.url))
        tab.on("console", lambda message: seen.append(message.text))
        tab.set_viewport_size({"width": 400, "height": 800})
        tab.goto(page.as_uri(), timeout=0)
        assert seen == [page.as_uri()]
        assert (tab.locator("figure svg").count(), tab.locator("b, script").count()) == (12, 0)
        assert tab.locator("svg text").all_text_contents().count(ODD) == 2
        assert tab.evaluate("document.documentElement.scrollWidth") == 400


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
