/*
kind = "stage"
description = """
One row per ledger, period, account, department, fund, project and currency. The other chartfields differ between
sites, so the rows are summed over them at the source."""
source = "fscm"
key = [
    "business_unit", "ledger", "fiscal_year", "accounting_period", "account", "deptid",
    "fund_code", "project_id", "currency_cd", "base_currency", "statistics_code",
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
    ledger,                                    -- Ledger, such as ACTUALS
    fiscal_year,                               -- Fiscal year
    accounting_period,                         -- Period of the fiscal year
    account,                                   -- Account
    deptid,                                    -- Department
    fund_code,                                 -- Fund
    project_id,                                -- Project or grant
    currency_cd,                               -- Currency of the amount
    base_currency,                             -- Currency in which the ledger is kept
    statistics_code,                           -- Filled where the amount is a count and not money
    sum(posted_total_amt) as posted_total_amt  -- Net activity of the period; debits are positive
from ps_ledger
group by
    business_unit, ledger, fiscal_year, accounting_period, account, deptid, fund_code, project_id,
    currency_cd, base_currency, statistics_code
