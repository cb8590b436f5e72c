"""Enrolments and the ledger, each on a hand-made database that serves nothing else."""

import csv
from datetime import date, datetime

import pytest

from marq_assets_tests.shipped.proofs import assert_true_to_sources, recomputed_whole, warnings
from marq_assets_tests.shipped.sites import HandMade

NOW = datetime(2024, 6, 10, 21)
TERMS = """
acad_career strm term_begin_dt
UGRD        X1   2024-01-08
LAW         X1   2023-12-28
UGRD        X0   2019-09-01
"""
CLASSES = """
crse_id strm class_nbr descr   class_stat
1       X1   7         Dropped X
2       X1   7         Torts   A
3       X0   7         Greek   A
"""
ENROLMENTS = """
emplid acad_career strm class_nbr stdnt_enrl_status unt_taken
ANN    UGRD        X1   7         E                 3
ANN    UGRD        X0   7         D                 3
BOB    LAW         X1   7         W                 4
BOB    LAW         X9   8         E                 2
"""
PROGRAMS = """
emplid effdt      effseq prog_status
ANN    2019-09-01 1      AC
ANN    2024-06-11 1      AC
ANN    2024-06-11 2      CM
BOB    2024-06-11 1      AC
"""
POSTINGS = """
objid company voucher_no row_no voucher_date        account debet_amount credit_amount amount
AAb   UNV     1          1      2023-12-31T23:30:00 1010    10.25        .             10.25
AAB   UNV     1          2      2023-12-31T23:30:00 4000    .            10.25         -10.25
BB1   HSP     1          1      2001-01-01          1010    5            .             5
CC1   HSP     2          1      NULL                1010    1            .             1
CC2   HSP     2          2      NULL                1010    .            1             -1
"""


@pytest.fixture(scope="module")
def campus(tmp_path_factory):
    site = HandMade(tmp_path_factory.mktemp("campus"), "campus")
    site.fill("ps_term_tbl", TERMS, institution="U")
    site.fill("ps_class_tbl", CLASSES)
    site.fill("ps_stdnt_enrl", ENROLMENTS, institution="U")
    site.fill("ps_stdnt_car_term", "emplid acad_career strm acad_prog_primary \n ANN UGRD X1 BA", institution="U")
    site.fill("ps_acad_prog_tbl", "acad_prog effdt descr \n BA 1901-01-01 Arts \n BA 2024-02-01 New", institution="U")
    site.fill("ps_acad_prog", PROGRAMS)
    site.fill("ps_names", "emplid effdt last_name \n ANN 2019-01-01 =Ash \n BOB 2024-09-01 Birch", name_type="PRI")
    site.fill("ps_email_addresses", "emplid email_addr \n ANN ann@example.edu \n BOB bob@example.edu")
    return site, site.run(now=NOW)


@pytest.fixture(scope="module")
def ifs(tmp_path_factory):
    site = HandMade(tmp_path_factory.mktemp("ifs"), "ifs")
    site.fill("fact_gl_transaction_bi", POSTINGS, objversion="1", voucher_type="M", accounting_year="2024")
    site.fill("dim_account_bi", "company code description \n UNV 1010 Bank \n HSP 1010 Till")
    site.fill("dim_company_bi", "code name \n UNV University \n HSP Hospital")
    return site, site.run(now=NOW)


def test_an_enrolment_finds_its_term_class_student_and_programme(campus):
    site, night = campus
    assert_true_to_sources(site)
    assert site.rows(
        "select s.last_name, t.term_begin_dt, c.descr, p.descr, enrolled_ind from acad.fact_enrollment "
        "join acad.dim_term t using (term_key) join acad.dim_class c using (class_key) "
        "join acad.dim_student s using (student_key) join acad.dim_program p using (program_key) order by 2"
    ) == [
        ("=Ash", date(2019, 9, 1), "Greek", None, 0),
        ("Birch", date(2023, 12, 28), "Torts", None, 0),
        ("=Ash", date(2024, 1, 8), "Torts", "Arts", 1),
        (None, None, None, None, 1),
    ]
    assert warnings(night) == {
        ("acad.dim_class", "one_section_per_number"),
        ("acad.fact_enrollment", "unknown_members"),
        ("acad.fact_census", "terms_have_a_census_date"),
    }


def test_a_feed_follows_the_date_and_carries_no_formula(campus, tmp_path):
    site = campus[0].copy(tmp_path)

    def feed():
        with (site.root / "feeds/mentoring.csv").open(encoding="utf-8", newline="") as file:
            return [(row["last_name"], row["role"], row["graduation_year"]) for row in csv.DictReader(file)]

    assert feed() == [("'=Ash", "student", "")]
    assert recomputed_whole(site.run("acad.dim_student_program", "acad.dim_student", "feed.mentoring")) == {}
    assert feed() == [("'=Ash", "graduate", "2024"), ("Birch", "student", "")]


def test_a_ferpa_hold_leaves_the_feed_and_no_feed_is_written_without_the_holds(campus, tmp_path):
    site, holds = campus[0].copy(tmp_path), "ps.ps_person_sa"
    tables, sent = site.between(holds, upto="feed.mentoring"), site.root / "feeds/mentoring.csv"
    assert "ANN" in sent.read_text(encoding="utf-8")
    site.fill("ps_person_sa", "emplid ferpa \n ANN Y \n BOB N")
    site.run(*tables)
    without_ann = sent.read_text(encoding="utf-8")
    assert "ANN" not in without_ann
    marked = "select distinct emplid, ferpa_ind from acad.dim_student where student_key <> -1 order by emplid"
    assert site.rows(marked) == [("ANN", 1), ("BOB", 0)]

    file = site.root / "sql/feed/mentoring.sql"
    file.write_text(file.read_text(encoding="utf-8").replace("privacy.ferpa is distinct from 'Y' and ", ""))
    assert "no_ferpa_holds" in site.attempt("feed.mentoring").errors
    site.source("drop table sysadm.ps_person_sa")
    night = site.attempt(*tables)
    assert "ps_person_sa" in night.errors and "feed.mentoring" not in night
    assert sent.read_text(encoding="utf-8") == without_ann


def test_a_ledger_row_finds_its_own_companys_account(ifs):
    site, _ = ifs
    assert_true_to_sources(site)
    assert site.rows(
        "select objid, c.name, a.description, d.calendar_date from dm.fact_gl_transaction "
        "join dm.dim_ledger_company c on c.ledger_company_key = company_key join dm.dim_account a using (account_key) "
        "join dm.dim_calendar d on d.calendar_key = reporting_date_key where objid < 'CC2' order by objid"
    ) == [
        ("AAB", "University", None, date(2023, 12, 31)),
        ("AAb", "University", "Bank", date(2023, 12, 31)),
        ("BB1", "Hospital", "Till", date(2001, 1, 1)),
        ("CC1", "Hospital", "Till", None),
    ]


def test_absent_views_and_faulty_vouchers_warn_and_block_nothing(ifs):
    fact, (_, night) = "dm.fact_gl_transaction", ifs
    assert [night.load(f"ifs.dim_{view}_bi").status for view in ("code_b", "project")] == ["skipped"] * 2
    listed = night.check(fact, "vouchers_balance").finding.sample
    assert [(row["company"], row["voucher_no"]) for row in listed] == [("HSP", "1")]


def test_a_row_that_moves_in_oracle_stays_the_same_row(ifs, tmp_path):
    site, staged = ifs[0].copy(tmp_path), "ifs.fact_gl_transaction_bi"
    site.source("update sysadm.fact_gl_transaction_bi set objid = objid || 'x'")
    night = site.run(*site.between(staged, upto="olap.ledger"))
    assert night.counts("dm.fact_gl_transaction") == (0, 5, 0)
    assert_true_to_sources(site)


def test_a_site_with_one_system_loads_only_that(campus, ifs):
    assert {"ps.ps_names", "olap.enrollment", "feed.mentoring"} <= campus[1].keys()
    assert not {"ps.ps_job", "dm.dim_employee", "feed.door_access", "ifs.dim_account_bi"} & campus[1].keys()
    assert {table.split(".")[0] for table in ifs[1]} == {"ifs", "dw", "dm", "olap"}
