"""The dictionary, and the SQL that the docs show."""

import re
from collections import Counter
from datetime import date
from pathlib import Path

import pytest

from marq_assets.audit.dictionary import MARK, dictionary
from marq_assets.cli.main import main
from marq_assets.project.tables import Model
from marq_assets_tests.shipped.naive import grouped
from marq_assets_tests.shipped.sites import Shipped

DOCS = Path(__file__).parents[2] / "docs"


def sql_in(page):
    return re.findall(r"```sql\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def marq_dictionary(site, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["dictionary", "--project", str(site.project.root), *map(str, arguments)])
    return ended.value.code


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Every shipped file."""
    site = Shipped(tmp_path_factory.mktemp("files"), {"ALL": ["hcm", "campus", "fscm", "ifs"]}, 2020, date(2020, 1, 1))
    return site.project


def test_the_dictionary_page_is_what_the_table_files_give(project):
    page = (DOCS / "dictionary.md").read_text(encoding="utf-8")
    assert page == dictionary(project, page), "Run: marq dictionary --out docs/dictionary.md"


def test_every_file_states_its_grain_and_describes_its_columns(project):
    for table in project.tables.values():
        if not (isinstance(table, Model) and table.query.is_star and table.kind.is_view):
            assert table.header.description.strip().startswith("One row per"), table.file
            assert set(table.selected) <= table.comments.keys(), table.file


def test_the_subjects_page_names_every_check_and_variable(project):
    page = (DOCS / "subjects.md").read_text(encoding="utf-8")
    names = {name for table in project.tables.values() for name in (*table.header.checks, *table.header.vars)}
    assert {name for name in names if f"`{name}`" not in page} == set()


def test_the_five_questions_get_the_sources_answers(first_load, expected):
    site, _ = first_load
    people, pay, students, rates, spending = map(site.rows, sql_in("dictionary.md"))

    months = [row for row in expected["dm.w_wrkfc_evt_month_f"] if row["per_org"] == "EMP"]
    year = [row for row in months if date(2024, 7, 1) <= row["month_end_dt"] <= date(2025, 6, 30)]
    assert sorted(row[2:] for row in people if row[1] == 2025) == sorted(
        (sum(r["headcount"] for r in rows if r["month_end_dt"].month == 6), sum(r["terminations"] for r in rows))
        for rows in grouped(year, "stage_source").values()
    )

    gross = Counter()
    for row in expected["dm.fact_payroll"]:
        if row["adds_to_gross"]:
            gross[row["check_dt"].year, row["erncd"]] += row["amount"]
    assert {(year, code): amount for year, code, _, amount in pay} == gross

    enrolled = [row for row in expected["acad.fact_enrollment"] if row["enrolled_ind"]]
    assert sorted((career, count, units) for career, _, count, units in students) == sorted(
        (career, len({row["emplid"] for row in rows}), sum(row["unt_taken"] for row in rows))
        for (career, _), rows in grouped(enrolled, "acad_career", "strm").items()
    )

    college = {row["acad_prog"]: row["acad_group"] for row in site.read("CAMPUS", "ps_acad_prog_tbl")}
    known = [row for row in expected["acad.fact_cohort"] if row["full_time_ind"] and row["retained_ind"] is not None]
    science = [row["retained_ind"] for row in known if college[row["acad_prog"]] == "SCI"]
    assert [retained for name, retained, _ in rates if name == "SCI"] == [pytest.approx(sum(science) / len(science))]

    expense = [row for row in expected["dm.fact_budget_actual"] if row["account_type"] == "E"]
    assert sum(actual for *_, actual in spending) == sum(row["actual"] for row in expense)
    assert all(name for _, name, *_ in spending)


def test_the_cube_job_is_a_table_file_that_sql_server_parses(scriptdom, tmp_path):
    site = Shipped(tmp_path, {"IFS": ["ifs"]}, 2020, date(2020, 1, 1))
    (text,) = sql_in("concepts.md")
    (tmp_path / "sql/olap/process_ledger_cube.sql").write_text(text, encoding="utf-8")
    procedure = site.project.table("olap.process_ledger_cube")
    assert "dm.fact_gl_transaction" in map(str, procedure.upstream)
    assert scriptdom(procedure.sql) == []


def test_a_comment_stays_text_and_no_database_is_opened(embedded, capsys):
    embedded.stage("s.t", "select id -- a | b <b>_c_</b> [d](e) snake_case\nfrom t", description="One\n# two")
    embedded.model("m.copy", "select * from s.t", kind="view")
    assert marq_dictionary(embedded) == 0
    page = capsys.readouterr().out
    assert r"| `id` | a \| b \<b\>\_c\_\</b\> \[d\](e) snake_case |" in page
    assert "\nOne \\# two\n" in page
    assert "Its columns are those of [`s.t`](#st)." in page
    assert not list(embedded.root.glob("*.duckdb"))


def test_a_file_keeps_the_text_above_the_mark(embedded, tmp_path):
    out = tmp_path / "ours.md"
    out.write_text("# Café\n", encoding="utf-8")
    for description in ("Old words", "New words"):
        embedded.stage("s.t", "select id from t", description=description)
        assert marq_dictionary(embedded, "--out", out) == 0
    preface, generated = out.read_text(encoding="utf-8").split(MARK)
    assert (preface, "Old words" in generated, "New words" in generated) == ("# Café\n\n", False, True)


@pytest.mark.parametrize("name", ["no/folder.md", "sql", "latin1.md"])
def test_a_file_that_cannot_be_updated_is_named_and_left_alone(embedded, tmp_path, capsys, name):
    embedded.stage("s.t", "select id from t")
    (tmp_path / "latin1.md").write_bytes(b"Caf\xe9")
    assert marq_dictionary(embedded, "--out", tmp_path / name) == 2
    assert f"Cannot update {tmp_path / name}" in capsys.readouterr().err
    assert (tmp_path / "latin1.md").read_bytes() == b"Caf\xe9"
