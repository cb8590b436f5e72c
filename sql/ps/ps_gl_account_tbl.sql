/*
kind = "stage"
description = "One row per account and effective date."
source = "fscm"
key = ["setid", "account", "effdt"]
optional = true

[types]
effdt = "date"
*/
select
    setid,        -- Set that the code belongs to
    account,      -- Account
    effdt,        -- First day on which the row is in force
    descr,        -- Name
    account_type  -- E expense, R revenue, A asset, L liability, Q equity
from ps_gl_account_tbl
