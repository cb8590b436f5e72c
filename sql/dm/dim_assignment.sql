/*
kind = "dimension"
description = "One row per version of an assignment's status and place. Its current versions say who works where today."
key = ["stage_source", "emplid", "empl_rcd"]
effective = "effdt"
slice = ["stage_source", "emplid"]
*/
select
    stage_source,   -- Source that the row came from
    emplid,         -- Person's ID
    empl_rcd,       -- Number of the person's assignment
    effdt,          -- First day on which the row is in force
    per_org,        -- EMP employee, CWR contingent worker, POI person of interest
    hr_status,      -- A active (also on leave), I inactive
    job_indicator,  -- P primary job, S secondary
    deptid,         -- Department
    location        -- Work location
from dw.w_psft_wevt_job_ps
where last_of_day_ind = 1
