/*
kind = "stage"
description = "One row per programme and effective date."
source = "campus"
key = ["institution", "acad_prog", "effdt"]

[types]
effdt = "date"
*/
select
    institution,  -- Institution
    acad_prog,    -- Programme
    effdt,        -- First day on which the row is in force
    eff_status,   -- A active, I inactive
    descr,        -- Name
    acad_career,  -- Career, such as UGRD or GRAD
    acad_group,   -- School or college
    acad_org,     -- Academic department
    cip_code      -- Code in the Classification of Instructional Programs
from ps_acad_prog_tbl
