/*
kind = "dimension"
description = "One row per version of a work location."
key = ["stage_source", "setid", "location"]
effective = "effdt"
slice = ["stage_source", "setid", "location"]
*/
select
    stage_source,                             -- Source that the row came from
    setid,                                    -- Set that the code belongs to
    location,                                 -- Work location
    effdt,                                    -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,  -- A active, I inactive
    blank_to_null(descr) as descr,            -- Name
    blank_to_null(building) as building,      -- Building
    blank_to_null(city) as city,              -- City
    blank_to_null(state) as state,            -- State or province
    blank_to_null(country) as country         -- Country
from ps.ps_location_tbl
