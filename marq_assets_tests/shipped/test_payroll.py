"""The payroll fact, on hand-made cheques and on the simulated university."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from marq_assets_tests.shipped.proofs import AUDIT, assert_true_to_sources, recomputed_whole
from marq_assets_tests.shipped.sites import HandMade

FACT = "dm.fact_payroll"
PAY_TABLES = ("ps_pay_check", "ps_pay_earnings", "ps_pay_oth_earns")
RUN = {"company": "UNV", "paygroup": "MON", "page_num": "1"}

# In order: before payroll_start; a main and a separate cheque; reversed, and its copy; unconfirmed; two jobs; no tie.
CHEQUES = """
pay_end_dt off_cycle line_num sepchk check_dt   paycheck_status paycheck_option total_gross
2023-06-30 N         1        0      2023-07-05 F               A               100
2023-12-31 N         1        0      2024-01-05 F               A               1185.5
2023-12-31 N         1        1      2024-01-05 A               C               500
2023-12-31 N         2        0      2024-01-05 R               A               70
2023-12-31 Y         2        0      2024-02-01 F               R               -70
2023-12-31 N         3        0      2024-01-05 C               A               40
2023-12-31 N         4        0      NULL       F               A               30
2023-12-31 N         5        0      2024-01-05 F               A               99
"""
EARNINGS = """
pay_end_dt off_cycle line_num addl_nbr sepchk emplid single_check_use reg_hrs reg_hrly_earns ot_hrs ot_hrly_earns reg_earns
2023-06-30 N         1        0        0      ANN    N                .       .              .      .             100
2023-12-31 N         1        0        0      ANN    N                10      100            2      30.5          1000
2023-12-31 N         1        1        1      ANN    N                .       .              .      .             .
2023-12-31 N         2        0        0      NOJOB  N                7       70             .      .             .
2023-12-31 Y         2        0        0      NOJOB  N                -7      -70            .      .             .
2023-12-31 N         3        0        0      ANN    N                4       40             .      .             .
2023-12-31 N         4        0        0      ANN    P                3       30             .      .             .
2023-12-31 N         4        1        0      ANN    C                3       30             .      .             .
"""  # noqa: E501
OTHER_EARNINGS = """
addl_nbr sepchk erncd rate_used oth_hrs oth_earns add_gross
0        0      REG   H         1       5         Y
0        0      SHF   H         1       20        Y
0        0      SHF   F         2       30        Y
0        0      CAR   H         .       300       N
0        0      SCK   H         8       .         N
1        1      BON   H         .       500       Y
"""
JOBS = """
effdt      effseq action action_reason
2020-01-01 0      HIR    .
2023-12-31 0      XFR    .
2023-12-31 1      PAY    MER
2024-01-01 0      TER    .
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    site = HandMade(tmp_path_factory.mktemp("payroll"), "hcm")
    site.fill("ps_pay_check", CHEQUES, **RUN)
    site.fill("ps_pay_earnings", EARNINGS, **RUN, erncd_reg_hrs="REG", erncd_ot_hrs="OTP", erncd_reg_earns="REG")
    site.fill("ps_pay_oth_earns", OTHER_EARNINGS, **RUN, pay_end_dt="2023-12-31", off_cycle="N", line_num="1")
    site.fill("ps_job", JOBS, emplid="ANN")
    site.fill("ps_action_tbl", "action effdt action_descr \n PAY 1900-01-01 Raise \n PAY 2024-01-01 Renamed")
    site.fill("ps_actn_reason_tbl", "action action_reason effdt descr \n PAY MER 1901-01-01 Merit")
    return site, site.run(now=datetime(2024, 6, 10))


def test_slots_and_other_earnings_are_summed_by_code(first):
    assert first[0].rows(
        "select off_cycle, line_num, addl_nbr, sepchk, erncd, hours, amount, adds_to_gross, reversal_ind "
        f"from {FACT} order by all"
    ) == [
        ("N", 1, 0, 0, "CAR", 0, 300, 0, 0),
        ("N", 1, 0, 0, "OTP", 2, Decimal("30.5"), 1, 0),
        ("N", 1, 0, 0, "REG", 11, 1105, 1, 0),
        ("N", 1, 0, 0, "SCK", 8, 0, 0, 0),
        ("N", 1, 0, 0, "SHF", 3, 50, 1, 0),
        ("N", 1, 1, 1, "BON", 0, 500, 1, 0),
        ("N", 2, 0, 0, "REG", 7, 70, 1, 0),
        ("N", 4, 1, 0, "REG", 3, 30, 1, 0),
        ("Y", 2, 0, 0, "REG", -7, -70, 1, 1),
    ]
    assert_true_to_sources(first[0])


def test_keys_are_those_in_force_at_the_periods_end(first):
    assert first[0].rows(
        f"select distinct emplid, r.action_descr, r.descr, paid.calendar_date, period.fiscal_year from {FACT} f "
        "join dm.dim_reason r using (reason_key) join dm.dim_calendar paid on paid.calendar_key = f.pay_date_key "
        "join dm.dim_calendar period on period.calendar_key = f.pay_period_key where off_cycle = 'N' order by all"
    ) == [
        ("ANN", "Raise", "Merit", date(2024, 1, 5), 2024),
        ("ANN", "Raise", "Merit", None, 2024),
        ("NOJOB", None, None, date(2024, 1, 5), 2024),
    ]


def test_a_cheque_that_does_not_tie_is_listed_in_a_warning(first):
    check = first[1].check(FACT, "ties_to_gross")
    assert (check.blocks, [row["line_num"] for row in check.finding.sample]) == (False, ["5"])


@pytest.mark.parametrize("loss", ["drop table", "delete from"])
def test_the_fact_is_rebuilt_with_the_same_keys_and_no_source(loaded, loss):
    everything = f"select * exclude ({', '.join(AUDIT)}) from {FACT}"
    before = loaded.bag(everything)
    loaded.edit(f"{loss} {FACT}")
    for source in loaded.sources:
        (loaded.root / f"{source.lower()}.duckdb").unlink()
    assert loaded.run(FACT).counts(FACT) == (before.total(), 0, 0)
    assert loaded.bag(everything) == before


def test_a_deleted_pay_run_leaves_the_fact_and_stays_in_history(loaded):
    run = "company = 'UNV' and pay_end_dt = '2024-05-31'"
    paid = loaded.value(f"select count(*) from {FACT} where {run}")
    gross = loaded.source(f"select sum(total_gross) from sysadm.ps_pay_check where {run}", "UNIV")
    loaded.source("; ".join(f"delete from sysadm.{table} where {run}" for table in PAY_TABLES), "UNIV")
    night = loaded.run(*loaded.between(*(f"ps.{table}" for table in PAY_TABLES), upto="olap.payroll_cost"))
    assert paid
    assert (night.counts(FACT), recomputed_whole(night)) == ((0, 0, paid), {})
    assert loaded.value(f"select count(*) from olap.payroll_cost where {run}") == 0
    assert loaded.rows("select sum(total_gross) from ps_psa.ps_pay_check where psa_deleted_at is not null") == gross


def test_a_site_can_restrict_the_earnings_codes(loaded):
    kept = loaded.rows(f"select erncd, sum(amount) from {FACT} group by all order by all")[:2]
    loaded.settings += f"payroll_codes = {[code for code, _ in kept]}\n"
    assert loaded.run(FACT).check(FACT, "ties_to_gross").passed
    assert loaded.rows(f"select erncd, sum(amount) from {FACT} group by all order by all") == kept


def test_each_legal_entity_has_a_fact_of_its_own(first_load):
    site, _ = first_load
    for view, source in (("university", "UNIV"), ("hospital", "HOSP")):
        own = site.bag(f"select * from {FACT}_{view}")
        assert own
        assert own == site.bag(f"select * from {FACT} where stage_source = '{source}'")
