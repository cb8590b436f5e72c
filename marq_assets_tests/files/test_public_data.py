"""Whole loads of data that others published. See ../shared/data/README.md for its makers and licences."""

import csv
import hashlib
import json
import shutil
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import pytest

from marq_assets_tests.harness import Site

DATA = Path(__file__).parents[3] / "shared" / "data"
EMPLOYEE_KEYS = {
    "employees": ["emp_no"],
    "departments": ["dept_no"],
    "dept_manager": ["emp_no", "dept_no"],
    "dept_emp": ["emp_no", "dept_no"],
    "titles": ["emp_no", "title", "from_date"],
    "salaries": ["emp_no", "from_date"],
}
RENAMED = {"Name": "name", "Security": "name", "Company": "name", "Sector": "sector", "GICS Sector": "sector"}

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public sample data is not in ../shared/data")


def records(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def site_over(root, folder):
    site = Site(root)
    site.sources = {"SRC": {"path": str(folder)}}
    return site


@pytest.fixture(scope="module")
def employees(tmp_path_factory):
    site = site_over(tmp_path_factory.mktemp("employees"), DATA / "employees")
    for published in records(DATA / "employees" / "expected_checksums.csv"):
        name, columns = published["file"].removesuffix(".csv"), published["hashed_columns"].split()
        types = {
            c: "date" if c.endswith("_date") else "int" for c in columns if c.endswith(("_date", "emp_no", "salary"))
        }
        if name in EMPLOYEE_KEYS:
            site.stage(f"hr.{name}", f"select {', '.join(columns)} from {name}", EMPLOYEE_KEYS[name], types=types)
    # Of two titles that start on one day, the one that lasts is held.
    titles = """select emp_no, from_date, title from hr.titles
        qualify row_number() over (partition by emp_no, from_date order by to_date desc) = 1"""
    site.model("dm.dim_title", titles, "dimension", key="emp_no", effective="from_date")
    lookups = {"title_key": {"dimension": "dm.dim_title", "on": ["emp_no"], "at": "from_date"}}
    salaries = "select emp_no, from_date, salary from hr.salaries"
    site.model("dm.fact_salary", salaries, "fact", key=["emp_no", "from_date"], slice=["emp_no"], lookups=lookups)
    site.run()
    return site


def test_staged_employees_reproduce_the_published_md5_chains(employees):
    published = {row["file"]: row for row in records(DATA / "employees" / "expected_checksums.csv")}
    for name in EMPLOYEE_KEYS:
        expected = published[f"{name}.csv"]
        columns, order = (expected[field].replace(" ", ", ") for field in ("hashed_columns", "order_by"))
        rows = employees.rows(f"select {columns} from hr.{name} order by {order}")
        chain = ""
        for row in rows:
            chain = hashlib.md5("#".join([chain, *map(str, row)]).encode()).hexdigest()
        assert (name, len(rows), chain) == (name, int(expected["rows"]), expected["md5_chain"])


def test_each_salary_finds_the_title_held_on_its_date(employees):
    held = defaultdict(list)
    for title in records(DATA / "employees" / "titles.csv"):
        held[title["emp_no"]].append((title["from_date"], title["to_date"], title["title"]))
    expected = {}
    for salary in records(DATA / "employees" / "salaries.csv"):
        titles = held[salary["emp_no"]]
        begun = [title for title in titles if title[0] <= salary["from_date"]]
        expected[salary["emp_no"], salary["from_date"]] = max(begun, default=min(titles))[2]
    found = employees.rows(
        "select f.emp_no, f.from_date, d.title from dm.fact_salary f join dm.dim_title d using (title_key)"
    )
    assert len(found) == len(expected)
    assert {(str(number), str(day)): title for number, day, title in found} == expected


def test_history_gives_back_each_dated_file_of_the_sp500(tmp_path):
    site = site_over(tmp_path / "project", tmp_path)
    files = {datetime.fromisoformat(path.stem): path for path in sorted((DATA / "sp500").glob("*.csv"))}
    selected = {}
    for moment, path in files.items():
        shutil.copy(path, tmp_path / "companies.csv")
        selected[moment] = {heading: RENAMED.get(heading, heading.lower()) for heading in records(path)[0]}
        columns = ", ".join(f'"{heading}" as "{name}"' for heading, name in selected[moment].items())
        site.stage("market.companies", f"select {columns} from companies", "symbol")
        site.run(now=moment)
    assert len(files) == 25
    with site.engine() as engine:
        for moment, path in files.items():
            columns = ", ".join(f'"{name}"' for name in selected[moment].values())
            then = f"psa_valid_from <= '{moment}' and (psa_valid_to is null or psa_valid_to > '{moment}')"
            rows = engine.warehouse.rows(f"select {columns} from market_psa.companies where {then}")
            expected = [tuple(cell or None for cell in record.values()) for record in records(path)]
            assert sorted(rows) == sorted(expected), path.name


def test_csv_spectrum_is_staged_as_published(tmp_path):
    site = site_over(tmp_path, DATA / "csv_spectrum" / "csvs")
    parses = {path.stem: json.loads(path.read_bytes()) for path in (DATA / "csv_spectrum" / "json").glob("*.json")}
    selects = {name: ", ".join(f'"{heading}"' for heading in rows[0]) for name, rows in parses.items()}
    for name, rows in parses.items():
        site.stage(f"spectrum.{name}", f'select {selects[name]} from "{name}"', list(rows[0]))
    site.run()
    assert len(parses) == 11
    for name, rows in parses.items():
        expected = [tuple(cell or None for cell in row.values()) for row in rows]
        assert sorted(site.rows(f'select {selects[name]} from spectrum."{name}"')) == sorted(expected), name
