/*
kind = "stage"
description = """
One row per cheque, assignment, earnings code, funding source, period and status. The record's key is not known for
sure, so the rows are summed at the source."""
source = "hcm"
key = [
    "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "sepchk",
    "empl_rcd", "erncd", "acct_cd", "fiscal_year", "accounting_period", "hp_retdist_status",
]
changed_at = "pay_end_dt"  # there is no stamp to rely on, and most changes are in the latest periods
year = "pay_end_dt"
optional = true

[types]
pay_end_dt = "date"
page_num = "integer"
line_num = "integer"
sepchk = "integer"
empl_rcd = "integer"
fiscal_year = "integer"
accounting_period = "integer"
earnings = "decimal(18, 2)"
*/
select
    company,                   -- Legal entity
    paygroup,                  -- Pay group
    pay_end_dt,                -- Last day of the pay period
    off_cycle,                 -- Y outside the regular run, otherwise N
    page_num,                  -- Page of the run's paysheets
    line_num,                  -- Line on the page
    sepchk,                    -- 0 for the main cheque, 1 and up for separate ones
    empl_rcd,                  -- Number of the person's assignment
    erncd,                     -- Earnings code
    acct_cd,                   -- Combination code, which stands for a funding source
    fiscal_year,               -- Fiscal year
    accounting_period,         -- Period of the fiscal year
    hp_retdist_status,         -- 0 while the row stands, another value once the pay has been moved
    sum(earnings) as earnings  -- Amount
from ps_pay_ern_dist
group by
    company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk, empl_rcd,
    erncd, acct_cd, fiscal_year, accounting_period, hp_retdist_status
