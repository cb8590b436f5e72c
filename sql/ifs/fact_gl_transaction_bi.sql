/*
kind = "stage"
description = """
One row per ledger row. The column names are those of the voucher rows beneath the view: compare them with your
site's view, and alias those that differ."""
source = "ifs"
key = ["company", "voucher_type", "accounting_year", "voucher_no", "row_no"]
year = "voucher_date"

[types]
accounting_year = "integer"
row_no = "integer"
accounting_period = "integer"
voucher_no = "bigint"
*/
select
    objid,              -- Row's address in Oracle; it changes when the row moves
    objversion,         -- Row's version in IFS
    company,            -- Legal entity
    voucher_type,       -- Voucher type
    accounting_year,    -- Accounting year
    voucher_no,         -- Voucher number, within company, type and year
    row_no,             -- Row of the voucher
    voucher_date,       -- Date of the voucher
    accounting_period,  -- Period of the accounting year
    account,            -- Account
    code_b,             -- Code part B, taken to be the cost centre
    debet_amount,       -- Debit; NULL on a credit
    credit_amount,      -- Credit; NULL on a debit
    amount,             -- Debit less credit, in the company's currency
    currency_code,      -- Currency of the transaction
    text,               -- Text of the row
    trans_code          -- Kind of transaction
from fact_gl_transaction_bi
