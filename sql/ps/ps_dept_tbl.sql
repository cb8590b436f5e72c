/*
kind = "stage"
description = "One row per department and effective date."
source = ["hcm", "fscm"]
key = ["setid", "deptid", "effdt"]
optional = ["fscm"]  # so that a grant missing in Financials does not stop the workforce

[types]
effdt = "date"
*/
select
    setid,       -- Set that the code belongs to
    deptid,      -- Department
    effdt,       -- First day on which the row is in force
    eff_status,  -- A active, I inactive
    descr,       -- Name
    descrshort,  -- Short name
    company,     -- Legal entity
    location,    -- Work location
    manager_id   -- Manager's ID
from ps_dept_tbl
