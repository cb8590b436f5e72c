/*
kind = "stage"
description = "One row per job code and effective date."
source = "hcm"
key = ["setid", "jobcode", "effdt"]

[types]
effdt = "date"
*/
select
    setid,           -- Set that the code belongs to
    jobcode,         -- Job code
    effdt,           -- First day on which the row is in force
    eff_status,      -- A active, I inactive
    descr,           -- Name
    descrshort,      -- Short name
    job_family,      -- Job family
    job_function,    -- Job function
    sal_admin_plan,  -- Salary plan
    grade,           -- Grade within the salary plan
    manager_level,   -- Management level
    flsa_status      -- Standing under the overtime rules
from ps_jobcode_tbl
