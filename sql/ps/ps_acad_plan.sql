/*
kind = "stage"
description = "One row per plan on a row of ps_acad_prog."
source = "campus"
key = ["emplid", "acad_career", "stdnt_car_nbr", "effdt", "effseq", "acad_plan"]
year = "effdt"

[types]
stdnt_car_nbr = "integer"
effdt = "date"
effseq = "integer"
plan_sequence = "integer"
*/
select
    emplid,         -- Person's ID
    acad_career,    -- Career, such as UGRD or GRAD
    stdnt_car_nbr,  -- Number of the student's programme within the career
    effdt,          -- First day on which the row is in force
    effseq,         -- Order among the rows of one day
    acad_plan,      -- Plan, such as a major or minor
    plan_sequence   -- Order among the programme's plans
from ps_acad_plan
