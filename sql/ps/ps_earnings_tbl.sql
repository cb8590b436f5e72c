/*
kind = "stage"
description = "One row per earnings code and effective date."
source = "hcm"
key = ["erncd", "effdt"]

[types]
effdt = "date"
*/
select
    erncd,        -- Earnings code
    effdt,        -- First day on which the row is in force
    eff_status,   -- A active, I inactive
    descr,        -- Name
    descrshort,   -- Short name
    add_gross,    -- Y if the earnings add to gross pay
    payment_type  -- How the earnings are calculated
from ps_earnings_tbl
