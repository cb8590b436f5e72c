/*
kind = "dimension"
description = "One row per version of a job code."
key = ["stage_source", "setid", "jobcode"]
effective = "effdt"
slice = ["stage_source", "setid", "jobcode"]
*/
select
    stage_source,                                   -- Source that the row came from
    setid,                                          -- Set that the code belongs to
    jobcode,                                        -- Job code
    effdt,                                          -- First day on which the row is in force
    nullif(eff_status, ' ') as eff_status,          -- A active, I inactive
    nullif(descr, ' ') as descr,                    -- Job title
    nullif(descrshort, ' ') as descrshort,          -- Short name
    nullif(job_family, ' ') as job_family,          -- Job family
    nullif(job_function, ' ') as job_function,      -- Job function
    nullif(sal_admin_plan, ' ') as sal_admin_plan,  -- Salary plan
    nullif(grade, ' ') as grade,                    -- Grade within the salary plan
    nullif(manager_level, ' ') as manager_level,    -- Management level
    nullif(flsa_status, ' ') as flsa_status         -- Standing under the overtime rules
from ps.ps_jobcode_tbl
