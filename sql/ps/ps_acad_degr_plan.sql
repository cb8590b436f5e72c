/*
kind = "stage"
description = "One row per plan of a degree."
source = "campus"
key = ["emplid", "stdnt_degr", "acad_plan"]
optional = true

[types]
plan_sequence = "integer"
*/
select
    emplid,           -- Person's ID
    stdnt_degr,       -- Number of the person's degree, as text
    acad_plan,        -- Plan, such as a major or minor
    plan_sequence,    -- Order among the degree's plans
    acad_degr_status  -- A awarded, R revoked
from ps_acad_degr_plan
