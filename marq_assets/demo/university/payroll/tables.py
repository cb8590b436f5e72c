"""The payroll tables."""

from marq_assets.demo.university.catalogue import DESCRIBED, SourceTable

RUN = ["company", "paygroup", "pay_end_dt"]
LINE = [*RUN, "off_cycle", "page_num", "line_num"]

_RUN = "company C3 paygroup C3 pay_end_dt D"
_LINE = f"{_RUN} off_cycle C1 page_num I line_num I"

CALENDAR = SourceTable(
    "ps_pay_calendar", _RUN, "pay_begin_dt D check_dt D run_id C10 pay_off_cycle_cal C1 pay_confirm_run C1"
)
CHEQUE = SourceTable(
    "ps_pay_check",
    f"{_LINE} sepchk I",
    """emplid C11 empl_rcd I paycheck_nbr N15,0 check_dt D paycheck_status C1 paycheck_option C1 deptid C10
    business_unit C5 total_gross N10,2 total_taxes N10,2 total_deductions N10,2 net_pay N10,2 update_dt D""",
)
EARNINGS = SourceTable(
    "ps_pay_earnings",
    f"{_LINE} addl_nbr I",
    """sepchk I emplid C11 empl_rcd I earns_begin_dt D earns_end_dt D deptid C10 jobcode C6 position_nbr C8
    business_unit C5 hourly_rt N18,6 addlpay_reason C3 pay_line_status C1 ok_to_pay C1 single_check_use C1
    erncd_reg_hrs C3 reg_hrs N6,2 reg_hrly_earns N10,2 erncd_ot_hrs C3 ot_hrs N6,2 ot_hrly_earns N10,2
    erncd_reg_earns C3 reg_earn_hrs N6,2 reg_earns N10,2""",
)
OTHER_EARNINGS = SourceTable(
    "ps_pay_oth_earns",
    f"{_LINE} addl_nbr I erncd C3 rate_used C1",
    "sepchk I oth_hrs N6,2 oth_pay N10,2 oth_earns N10,2 add_gross C1",
)
EARNINGS_CODE = SourceTable("ps_earnings_tbl", "erncd C3 effdt D", f"{DESCRIBED} add_gross C1 payment_type C1")
PAY_GROUP = SourceTable(
    "ps_paygroup_tbl",
    "company C3 paygroup C3 effdt D",
    "eff_status C1 descr C30 pay_frequency C5 erncd_reg_hrs C3 erncd_ot_hrs C3 erncd_reg_earns C3",
)
DISTRIBUTION = SourceTable(
    "ps_pay_ern_dist",
    f"""{_LINE} sepchk I erncd C3 fiscal_year I accounting_period I acct_cd C25 empl_rcd I deptid C10 position_nbr C8
    jobcode C6 earns_end_dt D hp_retdist_status C1 hp_retdist_seq_no I""",
    "earnings N10,2",
)
COMBINATION = SourceTable(
    "ps_acct_cd_tbl",
    "acct_cd C25",
    "descr C30 account C10 deptid_cf C10 fund_code C5 project_id C15 program_code C5 class_fld C5",
)

TABLES = (CALENDAR, CHEQUE, EARNINGS, OTHER_EARNINGS, EARNINGS_CODE, PAY_GROUP, DISTRIBUTION, COMBINATION)
