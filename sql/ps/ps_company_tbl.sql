/*
kind = "stage"
description = "One row per legal entity and effective date."
source = "hcm"
key = ["company", "effdt"]

[types]
effdt = "date"
*/
select
    company,     -- Legal entity
    effdt,       -- First day on which the row is in force
    eff_status,  -- A active, I inactive
    descr,       -- Name
    descrshort,  -- Short name
    country      -- Country
from ps_company_tbl
