/*
kind = "dimension"
description = "One row per version of an earnings code."
key = ["stage_source", "erncd"]
effective = "effdt"
slice = ["stage_source", "erncd"]
*/
select
    stage_source,                                 -- Source that the row came from
    erncd,                                        -- Earnings code
    effdt,                                        -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,      -- A active, I inactive
    blank_to_null(descr) as descr,                -- Name
    blank_to_null(descrshort) as descrshort,      -- Short name
    blank_to_null(payment_type) as payment_type,  -- How the earnings are calculated
    case when add_gross = 'Y' then 1 else 0 end as adds_to_gross  -- 1 if the code adds to gross pay
from ps.ps_earnings_tbl
