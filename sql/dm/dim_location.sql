/*
kind = "dimension"
description = "One row per version of a work location."
key = ["stage_source", "setid", "location"]
effective = "effdt"
slice = ["stage_source", "setid", "location"]
*/
select
    stage_source,                           -- Source that the row came from
    setid,                                  -- Set that the code belongs to
    location,                               -- Work location
    effdt,                                  -- First day on which the row is in force
    nullif(eff_status, ' ') as eff_status,  -- A active, I inactive
    nullif(descr, ' ') as descr,            -- Name
    nullif(building, ' ') as building,      -- Building
    nullif(city, ' ') as city,              -- City
    nullif(state, ' ') as state,            -- State or province
    nullif(country, ' ') as country         -- Country
from ps.ps_location_tbl
