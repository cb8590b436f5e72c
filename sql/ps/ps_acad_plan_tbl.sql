/*
kind = "stage"
description = "One row per plan and effective date."
source = "campus"
key = ["institution", "acad_plan", "effdt"]
optional = true

[types]
effdt = "date"
*/
select
    institution,     -- Institution
    acad_plan,       -- Plan, such as a major or minor
    effdt,           -- First day on which the row is in force
    descr,           -- Name
    acad_plan_type,  -- MAJ major, MIN minor, CRT certificate, and others
    cip_code         -- Code in the Classification of Instructional Programs
from ps_acad_plan_tbl
