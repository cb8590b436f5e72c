/*
kind = "stage"
description = """
One row per budget ledger, scenario, period, account, department, fund, project and currency, summed over the other
chartfields. A site that keeps its budgets in Commitment Control reads PS_LEDGER_KK here instead."""
source = "fscm"
key = [
    "business_unit", "ledger", "fiscal_year", "accounting_period", "account", "deptid",
    "fund_code", "project_id", "currency_cd", "base_currency", "statistics_code", "scenario",
]
year = "fiscal_year"
optional = true

[types]
fiscal_year = "integer"
accounting_period = "integer"
posted_total_amt = "decimal(28, 3)"
*/
select
    business_unit,                             -- Business unit
    ledger,                                    -- Ledger, such as BUDGETS
    fiscal_year,                               -- Fiscal year
    accounting_period,                         -- Period of the fiscal year
    account,                                   -- Account
    deptid,                                    -- Department
    fund_code,                                 -- Fund
    project_id,                                -- Project or grant
    currency_cd,                               -- Currency of the amount
    base_currency,                             -- Currency in which the ledger is kept
    statistics_code,                           -- Filled where the amount is a count and not money
    scenario,                                  -- Version of the budget
    sum(posted_total_amt) as posted_total_amt  -- Budget of the period; debits are positive
from ps_ledger_budg
group by
    business_unit, ledger, fiscal_year, accounting_period, account, deptid, fund_code, project_id,
    currency_cd, base_currency, statistics_code, scenario
