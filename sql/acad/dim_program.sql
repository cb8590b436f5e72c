/*
kind = "dimension"
description = "One row per version of an academic programme."
key = ["stage_source", "institution", "acad_prog"]
effective = "effdt"
slice = ["stage_source", "institution", "acad_prog"]
*/
select
    stage_source,                               -- Source that the row came from
    institution,                                -- Institution
    acad_prog,                                  -- Programme
    effdt,                                      -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,    -- A active, I inactive
    blank_to_null(descr) as descr,              -- Name
    blank_to_null(acad_career) as acad_career,  -- Career, such as UGRD or GRAD
    blank_to_null(acad_group) as acad_group,    -- School or college
    blank_to_null(acad_org) as acad_org,        -- Academic department
    blank_to_null(cip_code) as cip_code         -- Code in the Classification of Instructional Programs
from ps.ps_acad_prog_tbl
