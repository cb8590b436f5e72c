"""The workforce star on a hand-made HCM database, which holds little but job rows."""

import random
from datetime import date, datetime

import pytest

from marq_assets_tests.shipped.proofs import assert_true_to_sources, recomputed_whole, warnings
from marq_assets_tests.shipped.sites import HandMade

MONTHS = "dm.w_wrkfc_evt_month_f"
NOW = datetime(2024, 6, 10, 21)

# B1 and B2 hold the position BOSS in turn, and for a while together; it is vacant in March 2024. a9 sorts after them.
JOBS = """
emplid empl_rcd effdt      effseq action hr_status per_org job_indicator deptid position_nbr supervisor_id reports_to
B2     0        2010-05-01 0      HIR    A         EMP     P             D1     BOSS         .             BOSS
B2     0        2024-03-01 0      TER    I         EMP     P             D1     BOSS         .             BOSS
B1     0        2023-04-01 0      HIR    A         EMP     P             D1     BOSS         .             .
B1     0        2023-09-15 0      XFR    A         EMP     P             D2     OTHER        .             .
B1     0        2024-04-01 0      XFR    A         EMP     P             D1     BOSS         .             .
a9     0        2023-01-10 0      HIR    A         EMP     P             D1     BOSS         .             .
a9     0        2023-06-30 0      TER    I         EMP     P             D1     BOSS         .             .
STAFF  0        2022-01-01 0      HIR    A         EMP     P             D1     .            .             BOSS
STAFF  0        2023-09-15 0      XFR    A         EMP     P             D2     NULL         NULL          BOSS
STAFF  0        2023-09-15 3      PRO    A         EMP     P             D2     .            .             BOSS
NAMED  0        2022-01-01 0      HIR    A         EMP     P             D1     .            GONE          BOSS
LEAVER 0        2023-08-01 0      HIR    A         EMP     P             D1     .            .             BOSS
LEAVER 0        2023-09-05 0      TER    I         EMP     P             D1     .            .             BOSS
LEAVER 0        2023-12-01 0      DTA    I         EMP     P             D1     .            .             BOSS
LEAVER 0        2024-06-25 0      REH    A         EMP     P             D1     .            .             NOBODY
AGAIN  0        2023-02-01 0      DTA    I         EMP     P             D1     .            .             .
AGAIN  0        2023-03-01 0      REH    A         EMP     P             D1     BOSS2        .             .
AGAIN  0        2023-05-31 0      TER    I         EMP     P             D1     BOSS2        B1            .
AGAIN  0        2023-05-31 1      REH    A         EMP     P             D1     BOSS2        .             .
UNDER  0        2023-01-01 0      HIR    A         EMP     P             D1     .            .             BOSS2
MANY   1        2023-01-01 0      HIR    A         EMP     S             D1     .            .             .
MANY   2        2023-02-01 0      ADL    A         EMP     P             D2     .            .             .
MANY   3        2023-03-01 0      ADL    A         EMP     P             .      .            .             .
MANY   0        2023-01-01 0      ADD    A         CWR     P             D1     .            .             .
FUTURE 0        2031-01-01 0      HIR    A         EMP     P             D1     .            .             BOSS
TYPO   0        0201-01-01 0      HIR    A         POI     N             D1     .            .             .
TYPO   0        9999-12-31 0      COM    I         POI     N             D1     .            .             .
"""


def hand_made(root, **options):
    site = HandMade(root, "hcm", **options)
    site.fill("ps_job", JOBS, setid_dept="SHARE", fte="0.5")
    site.fill("ps_per_org_asgn", "emplid empl_rcd org_instance_ern service_dt \n MANY 2 1 2023-02-01")
    site.fill("ps_per_org_inst", "emplid org_instance_ern orig_hire_dt \n MANY 1 2023-01-01 \n MANY 2 1999-01-01")
    site.fill("ps_names", "emplid effdt last_name \n B1 2023-06-01 Young \n B1 2024-01-01 Wed", name_type="PRI")
    site.fill("ps_dept_tbl", "setid deptid effdt descr \n SHARE D1 1900-01-01 Art \n OWN D1 1900-01-01 Law")
    return site, site.run(now=NOW)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return hand_made(tmp_path_factory.mktemp("workforce"))


@pytest.fixture
def site(first, tmp_path):
    return first[0].copy(tmp_path)


def rerun(site, **options):
    return site.run(*site.between("ps.ps_job", upto="olap.headcount"), **options)


def test_every_row_equals_the_naive_computation(first):
    assert_true_to_sources(first[0])


@pytest.mark.slow
def test_postgres_gives_the_same(postgres, tmp_path):
    site, _ = hand_made(tmp_path, warehouse=postgres.new_database())
    assert_true_to_sources(site)


def test_a_site_with_hcm_alone_loads_nothing_else(first):
    assert {table.split(".")[0] for table in first[1]} == {"ps", "dw", "dm", "olap"}
    assert not {"ps.ps_stdnt_enrl", "dm.fact_gl_transaction", "olap.ledger"} & first[1].keys()


def test_a_position_that_changes_hands_gives_its_staff_events(first):
    events = "select event_dt, effseq, supervisor_emplid from dm.w_wrkfc_evt_f where emplid = '{}' order by 1, 2"
    assert first[0].rows(events.format("STAFF")) == [
        (date(2022, 1, 1), 0, "B2"),
        (date(2023, 4, 1), -1, "B1"),
        (date(2023, 9, 15), 0, "B2"),
        (date(2023, 9, 15), 3, "B2"),
        (date(2024, 3, 1), -1, None),
        (date(2024, 4, 1), -1, "B1"),
    ]
    assert first[0].rows(events.format("NAMED")) == [(date(2022, 1, 1), 0, "GONE")]
    assert first[0].rows(events.format("UNDER")) == [(date(2023, 1, 1), 0, None), (date(2023, 3, 1), -1, "AGAIN")]


def test_a_leaver_is_stated_at_the_end_of_each_month_with_an_event(first):
    assert first[0].rows(
        f"select month_end_dt, supervisor_emplid, headcount, hires, terminations from {MONTHS} "
        "where emplid = 'LEAVER' order by 1"
    ) == [
        (date(2023, 8, 31), "B1", 1, 1, 0),
        (date(2023, 9, 30), "B2", 0, 0, 1),
        (date(2023, 12, 31), "B2", 0, 0, 0),
        (date(2024, 6, 30), None, 1, 1, 0),
    ]


def test_a_blank_and_a_null_are_no_change(first):
    flags = "select position_change_ind + supervisor_change_ind from dw.w_psft_wevt_job_ps where emplid = 'STAFF'"
    assert first[0].rows(flags) == [(0,)] * 3


def test_keys_lead_to_the_version_in_force_even_without_a_name_or_department(first):
    assert first[0].rows(
        "select f.emplid, e.emplid, e.last_name, d.descr from dm.w_wrkfc_evt_f f "
        "join dm.dim_employee e using (employee_key) join dm.dim_department d using (department_key) "
        "where f.emplid in ('B1', 'NAMED') order by f.emplid, event_dt"
    ) == [
        ("B1", "B1", "Young", "Art"),
        ("B1", "B1", "Young", None),
        ("B1", "B1", "Wed", "Art"),
        ("NAMED", "NAMED", None, "Art"),
    ]


def test_dirty_data_warns_and_blocks_nothing(first):
    assert warnings(first[1]) == {
        (MONTHS, "one_primary_job"),
        (MONTHS, "unknown_members"),
        ("dm.w_wrkfc_evt_f", "unknown_members"),
    }
    assert first[1].check(MONTHS, "one_primary_job").finding.sample[0]["emplid"] == "MANY"


def test_one_supervisors_change_recomputes_them_and_their_staff_alone(site):
    site.source("update sysadm.ps_job set effdt = '2023-04-20' where emplid = 'AGAIN' and effdt = '2023-03-01'")
    night = rerun(site)
    assert_true_to_sources(site)
    assert recomputed_whole(night) == {}
    assert night.load("dm.w_wrkfc_evt_f").message == night.load(MONTHS).message == "Recomputed 2 slice(s)."


def test_corrections_repair_later_rows_and_the_staff_beneath(site):
    site.source("""
        delete from sysadm.ps_job where emplid = 'B1' and effdt = '2023-09-15';
        delete from sysadm.ps_job where emplid = 'AGAIN';
        update sysadm.ps_job set effdt = '2023-12-31' where emplid = 'B2' and action = 'TER';
        update sysadm.ps_job set supervisor_id = ' ' where emplid = 'NAMED';
        update sysadm.ps_job set reports_to = 'BOSS' where emplid = 'UNDER'""")
    assert recomputed_whole(rerun(site)) == {}
    assert_true_to_sources(site)


def test_a_new_month_is_added_beside_a_correction_and_the_old_ones_are_not_recomputed(site):
    site.source("update sysadm.ps_job set deptid = 'D3' where emplid = 'UNDER'")
    tables = ["dw.reporting_month", *site.between("ps.ps_job", upto="olap.headcount")]
    load = site.run(*tables, now=datetime(2024, 7, 1, 21)).load(MONTHS)
    assert_true_to_sources(site)
    july = site.value(f"select count(*) from {MONTHS} where month_end_dt = '2024-07-31'")
    assert (load.method, load.inserted, load.updated, load.rows_read) == ("slices", july, 18, july + 19)


def random_jobs(dice, count):
    """Few people, days and positions, so that they collide."""
    days = [f"{month}-{day}" for month in ("2022-12", "2023-01", "2024-05", "2024-07") for day in ("01", "15", "31")]
    keys = {"emplid": "PQRSTUVW", "empl_rcd": "01", "effdt": days, "effseq": "02"}
    others = {"action": ["XFR", "PRO", "DTA"], "hr_status": "AAAAII.", "per_org": ["EMP", "EMP", "CWR"]}
    others |= {"job_indicator": "PS", "deptid": "XY.", "position_nbr": "123.", "reports_to": "1234."}
    others |= {"supervisor_id": "P....", "grade": "12.", "comprate": "12", "setid_location": "AB", "fte": "01"}
    rows = {
        " ".join(map(dice.choice, keys.values())): " ".join(map(dice.choice, others.values())) for _ in range(count)
    }
    return "\n".join([" ".join([*keys, *others]), *(f"{key} {rest}" for key, rest in rows.items())])


@pytest.mark.slow
def test_random_job_rows_come_and_go(site):
    dice = random.Random(2)
    jobs = random_jobs(dice, 120).splitlines()
    rows = dice.sample(jobs[1:], 70)
    for _ in range(2):
        site.source("delete from sysadm.ps_job where length(emplid) = 1")
        site.fill("ps_job", "\n".join([jobs[0], *rows]))
        rerun(site)
        assert_true_to_sources(site)
        rows = sorted({*dice.sample(rows, len(rows) - 4), *dice.sample(jobs[1:], 10)})


def test_a_site_maps_its_own_actions_and_reasons(site):
    site.source("update sysadm.ps_job set action_reason = 'UP' where emplid = 'B1' and effdt = '2024-04-01'")
    site.settings += 'promotion_actions = ["XFR/UP", "ADL"]\n'
    site.run(*site.between("ps.ps_job", upto="dm.w_wrkfc_evt_f"))
    promoted = "select emplid, empl_rcd from dm.w_wrkfc_evt_f where promotion_ind = 1 order by 1, 2"
    assert site.rows(promoted) == [("B1", 0), ("MANY", 2), ("MANY", 3)]


@pytest.mark.parametrize(
    ("table", "sound", "faulty", "check"),
    [
        (MONTHS, "sum(hire_ind)", "sum(0)", "headcount_rolls_forward"),
        ("dw.w_psft_wevt_job_ps", "lead(job.effdt) over history, date", "null, date", "no_overlapping_versions"),
    ],
)
def test_checks_catch_a_wrong_edit_of_the_sql(site, table, sound, faulty, check):
    path = site.project.table(table).path
    path.write_text(path.read_text().replace(sound, faulty))
    assert not site.attempt(table).check(table, check).passed
