/*
kind = "fact"
description = """
One row per business unit, period, account, department, fund and project that has a budget or an actual amount.
Debits are positive, so revenue is negative. A budget may lie whole in one period: compare years, or years to date."""
key = [
    "stage_source", "business_unit", "fiscal_year", "accounting_period", "account", "deptid", "fund_code", "project_id",
]
year = "fiscal_year"
slice = ["stage_source", "fiscal_year", "accounting_period", "posted_account"]
storage = "page"

[vars]
actuals_ledger = "ACTUALS"
budget_ledger = "BUDGETS"
budget_scenarios = [" ", "FINAL"]
balance_sheet_types = ["A", "L", "Q"]  # accounts of these types are left out
*/
with posting as (
    -- Period 0 holds balances brought forward, but it may hold a year's whole budget.
    select
        stage_source, business_unit, fiscal_year, accounting_period, account, deptid, fund_code, project_id,
        currency_cd, base_currency, statistics_code, posted_total_amt as actual, 0 as budget
    from ps.ps_ledger
    where ledger = $actuals_ledger and accounting_period <> 0

    union all

    select
        stage_source, business_unit, fiscal_year, accounting_period, account, deptid, fund_code, project_id,
        currency_cd, base_currency, statistics_code, 0, posted_total_amt
    from ps.ps_ledger_budg
    where ledger = $budget_ledger and scenario in ($budget_scenarios)
),

total as (
    select
        stage_source, business_unit, fiscal_year, accounting_period, account, deptid, fund_code, project_id,
        cast(sum(actual) as decimal(28, 3)) as actual,
        cast(sum(budget) as decimal(28, 3)) as budget
    from posting
    -- Period 999 is the close, which reverses the year. The base currency's row includes the foreign ones.
    where accounting_period <> 999 and blank_to_null(statistics_code) is null and currency_cd = base_currency
    group by stage_source, business_unit, fiscal_year, accounting_period, account, deptid, fund_code, project_id
),

chart as (
    select stage_source, setid, account, descr, account_type
    from ps.ps_gl_account_tbl
    qualify row_number() over (partition by stage_source, setid, account order by effdt desc) = 1
)

select
    total.stage_source,                                   -- Source that the row came from
    blank_to_null(total.business_unit) as business_unit,  -- Business unit
    total.fiscal_year,                                    -- Fiscal year
    total.accounting_period,                              -- Period of the fiscal year; 998 is for adjustments
    blank_to_null(total.account) as account,              -- Account
    total.account as posted_account,                      -- The same with a blank kept, which a slice needs
    blank_to_null(chart.descr) as account_descr,          -- Account's latest name
    blank_to_null(chart.account_type) as account_type,    -- E expense, R revenue; NULL if no one set it up
    blank_to_null(department_set.setid) as setid_dept,    -- Set that deptid belongs to
    blank_to_null(total.deptid) as deptid,                -- Department
    blank_to_null(total.fund_code) as fund_code,          -- Fund
    blank_to_null(total.project_id) as project_id,        -- Project or grant
    total.budget,                                         -- Budget; 0 if there is none
    total.actual,                                         -- Amount posted; 0 if there is none
    cast(total.budget - total.actual as decimal(28, 3)) as variance  -- Budget less actual
from total
left join ps.ps_set_cntrl_rec as department_set
    on department_set.stage_source = total.stage_source
    and department_set.setcntrlvalue = total.business_unit
    and department_set.recname = 'DEPT_TBL'
left join ps.ps_set_cntrl_rec as account_set
    on account_set.stage_source = total.stage_source
    and account_set.setcntrlvalue = total.business_unit
    and account_set.recname = 'GL_ACCOUNT_TBL'
left join chart
    on chart.stage_source = total.stage_source and chart.setid = account_set.setid and chart.account = total.account
where (chart.account_type in ($balance_sheet_types)) is not true
