/*
kind = "dimension"
description = "One row per version of a job code."
key = ["stage_source", "setid", "jobcode"]
effective = "effdt"
slice = ["stage_source", "setid", "jobcode"]
*/
select
    stage_source,                                     -- Source that the row came from
    setid,                                            -- Set that the code belongs to
    jobcode,                                          -- Job code
    effdt,                                            -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,          -- A active, I inactive
    blank_to_null(descr) as descr,                    -- Job title
    blank_to_null(descrshort) as descrshort,          -- Short name
    blank_to_null(job_family) as job_family,          -- Job family
    blank_to_null(job_function) as job_function,      -- Job function
    blank_to_null(sal_admin_plan) as sal_admin_plan,  -- Salary plan
    blank_to_null(grade) as grade,                    -- Grade within the salary plan
    blank_to_null(manager_level) as manager_level,    -- Management level
    blank_to_null(flsa_status) as flsa_status         -- Standing under the overtime rules
from ps.ps_jobcode_tbl
