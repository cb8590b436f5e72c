/*
kind = "dimension"
description = "One row per version of a department. One code can be two departments in two sets."
key = ["stage_source", "setid", "deptid"]
effective = "effdt"
overwrite = ["current_descr"]
slice = ["stage_source", "setid", "deptid"]
*/
select
    stage_source,                             -- Source that the row came from
    setid,                                    -- Set that the code belongs to
    deptid,                                   -- Department
    effdt,                                    -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,  -- A active, I inactive
    blank_to_null(descr) as descr,            -- Name at the time
    blank_to_null(descr) as current_descr,    -- Today's name, on every version
    blank_to_null(descrshort) as descrshort,  -- Short name
    blank_to_null(company) as company,        -- Legal entity
    blank_to_null(location) as location,      -- Work location
    blank_to_null(manager_id) as manager_id   -- Manager's ID
from ps.ps_dept_tbl
