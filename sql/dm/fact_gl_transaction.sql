/*
kind = "fact"
description = "One row per IFS ledger row."
key = ["stage_source", "company", "voucher_type", "accounting_year", "voucher_no", "row_no"]
year = "reporting_date"
slice = ["stage_source", "company", "voucher_type", "accounting_year", "voucher_no", "row_no"]
storage = "columnstore"

[lookups]
reporting_date_key = { dimension = "dm.dim_calendar", on = ["reporting_date"] }
company_key = { dimension = "dm.dim_ledger_company", on = ["stage_source", "company"] }
account_key = { dimension = "dm.dim_account", on = ["stage_source", "company", "account"] }
cost_center_key = { dimension = "dm.dim_cost_center", on = ["stage_source", "company", "code_b"] }

[checks.vouchers_balance]
description = "A voucher's debits must equal its credits."
sql = """
select stage_source, company, voucher_type, accounting_year, voucher_no, sum(amount) as difference
from dm.fact_gl_transaction
group by stage_source, company, voucher_type, accounting_year, voucher_no
having sum(amount) <> 0
"""
*/
select
    stage_source,       -- Source that the row came from
    objid,              -- Row's address in Oracle; it changes when the row moves
    objversion,         -- Row's version in IFS
    company,            -- Legal entity
    voucher_type,       -- Voucher type
    accounting_year,    -- Accounting year
    voucher_no,         -- Voucher number, within company, type and year
    row_no,             -- Row of the voucher
    accounting_period,  -- Period of the accounting year
    voucher_date,       -- Date of the voucher
    reporting_date,     -- Day that the row is reported under
    account,            -- Account
    code_b,             -- Code part B, taken to be the cost centre
    trans_code,         -- Kind of transaction
    text,               -- Text of the row
    currency_code,      -- Currency of the transaction
    debit_amount,       -- Debit; 0 on a credit
    credit_amount,      -- Credit; 0 on a debit
    amount              -- Debit less credit, in the company's currency
from dw.gl_transaction
