/*
kind = "dimension"
description = "One row per version of a legal entity in PeopleSoft."
key = ["stage_source", "company"]
effective = "effdt"
slice = ["stage_source", "company"]
*/
select
    stage_source,                             -- Source that the row came from
    company,                                  -- Legal entity
    effdt,                                    -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,  -- A active, I inactive
    blank_to_null(descr) as descr,            -- Name
    blank_to_null(descrshort) as descrshort,  -- Short name
    blank_to_null(country) as country         -- Country
from ps.ps_company_tbl
