/*
kind = "view"
description = "One row per IFS ledger row, with the site's business rules applied. The reporting date is decided here."
*/
select
    stage_source,                                  -- Source that the row came from
    objid,                                         -- Row's address in Oracle; it changes when the row moves
    objversion,                                    -- Row's version in IFS
    company,                                       -- Legal entity
    voucher_type,                                  -- Voucher type
    accounting_year,                               -- Accounting year
    voucher_no,                                    -- Voucher number, within company, type and year
    row_no,                                        -- Row of the voucher
    accounting_period,                             -- Period of the accounting year
    voucher_date,                                  -- Date of the voucher
    cast(voucher_date as date) as reporting_date,  -- Day that the row is reported under; IFS has no such column
    account,                                       -- Account
    code_b,                                        -- Code part B, taken to be the cost centre
    trans_code,                                    -- Kind of transaction
    text,                                          -- Text of the row
    currency_code,                                 -- Currency of the transaction
    coalesce(debet_amount, 0) as debit_amount,     -- Debit; 0 on a credit
    coalesce(credit_amount, 0) as credit_amount,   -- Credit; 0 on a debit
    amount                                         -- Debit less credit, in the company's currency
from ifs.fact_gl_transaction_bi
