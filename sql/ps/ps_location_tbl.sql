/*
kind = "stage"
description = "One row per location and effective date."
source = "hcm"
key = ["setid", "location", "effdt"]

[types]
effdt = "date"
*/
select
    setid,       -- Set that the code belongs to
    location,    -- Work location
    effdt,       -- First day on which the row is in force
    eff_status,  -- A active, I inactive
    descr,       -- Name
    building,    -- Building
    city,        -- City
    state,       -- State or province
    country      -- Country
from ps_location_tbl
