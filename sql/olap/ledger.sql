/*
kind = "table"
description = "One row per company, accounting period, account and cost centre: the period's movement."
key = ["stage_source", "company", "accounting_year", "accounting_period", "account", "code_b"]
slice = ["stage_source", "accounting_year", "accounting_period", "account"]
# No `year`: an accounting year need not be the calendar year by which the fact is loaded.
*/
select
    stage_source,                             -- Source that the row came from
    company,                                  -- Legal entity
    accounting_year,                          -- Accounting year
    accounting_period,                        -- Period of the accounting year
    account,                                  -- Account
    code_b,                                   -- Code part B, taken to be the cost centre
    max(company_key) as company_key,          -- Member of dm.dim_ledger_company
    max(account_key) as account_key,          -- Member of dm.dim_account
    max(cost_center_key) as cost_center_key,  -- Member of dm.dim_cost_center
    sum(debit_amount) as debit_amount,        -- Debits
    sum(credit_amount) as credit_amount,      -- Credits
    sum(amount) as amount,                    -- Debits less credits
    cast(count(*) as integer) as postings     -- Ledger rows
from dm.fact_gl_transaction
group by stage_source, company, accounting_year, accounting_period, account, code_b
