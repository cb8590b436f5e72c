/*
kind = "fact"
description = """
One row per confirmed cheque, assignment, earnings code, funding source and accounting period, from payroll_start on.
It divides the same pay as dm.fact_payroll in another way, so never join the two."""
key = [
    "stage_source", "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "sepchk",
    "empl_rcd", "erncd", "acct_cd", "fiscal_year", "accounting_period",
]
year = "pay_end_dt"
slice = ["stage_source", "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num"]
storage = "columnstore"

[lookups]
pay_period_key = { dimension = "dm.dim_calendar", on = ["pay_end_dt"] }
employee_key = { dimension = "dm.dim_employee", on = ["stage_source", "emplid"], at = "pay_end_dt" }

# A source without Commitment Accounting distributes nothing, so it is not held to this.
[checks.funding_ties_to_gross]
description = "A confirmed cheque's rows must sum to its TOTAL_GROSS. The newest may not be distributed yet."
sql = """
with entry as (
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk,
        total_gross as gross, 0 as funded
    from ps.ps_pay_check
    where paycheck_status in ('F', 'R', 'A') and pay_end_dt >= $payroll_start
        and stage_source in (select stage_source from ps.ps_pay_ern_dist)
    union all
    select stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk, 0, amount
    from dm.fact_payroll_funding
)
select
    stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk,
    sum(gross) as total_gross, sum(funded) as amount
from entry
group by stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk
having sum(gross) <> sum(funded)
"""
*/
select
    funded.stage_source,                                     -- Source that the row came from
    funded.company,                                          -- Legal entity
    funded.paygroup,                                         -- Pay group
    funded.pay_end_dt,                                       -- Last day of the pay period
    funded.off_cycle,                                        -- Y outside the regular run, otherwise N
    funded.page_num,                                         -- Page of the run's paysheets
    funded.line_num,                                         -- Line on the page
    funded.sepchk,                                           -- 0 for the main cheque, 1 and up for separate ones
    cheque.emplid,                                           -- Person's ID
    funded.empl_rcd,                                         -- Number of the person's assignment
    blank_to_null(funded.erncd) as erncd,                    -- Earnings code
    blank_to_null(funded.acct_cd) as acct_cd,                -- Combination code, which stands for a funding source
    funded.fiscal_year,                                      -- Fiscal year that is charged
    funded.accounting_period,                                -- Period of that year
    blank_to_null(combination.fund_code) as fund_code,       -- Fund
    blank_to_null(combination.project_id) as project_id,     -- Project or grant
    blank_to_null(combination.deptid_cf) as funding_deptid,  -- Department that pays, which need not be the employer
    funded.earnings as amount                                -- Gross pay, without benefits or the employer's taxes
from ps.ps_pay_ern_dist as funded
inner join ps.ps_pay_check as cheque
    on cheque.stage_source = funded.stage_source and cheque.company = funded.company
    and cheque.paygroup = funded.paygroup and cheque.pay_end_dt = funded.pay_end_dt
    and cheque.off_cycle = funded.off_cycle and cheque.page_num = funded.page_num
    and cheque.line_num = funded.line_num and cheque.sepchk = funded.sepchk
left join ps.ps_acct_cd_tbl as combination
    on combination.stage_source = funded.stage_source and combination.acct_cd = funded.acct_cd
where funded.hp_retdist_status = '0'
    and cheque.paycheck_status in ('F', 'R', 'A')
    and funded.pay_end_dt >= $payroll_start
