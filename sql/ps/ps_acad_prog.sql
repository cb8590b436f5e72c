/*
kind = "stage"
description = "One row per student's programme, effective date and sequence."
source = "campus"
key = ["emplid", "acad_career", "stdnt_car_nbr", "effdt", "effseq"]
year = "effdt"

[types]
stdnt_car_nbr = "integer"
effdt = "date"
effseq = "integer"
*/
select
    emplid,          -- Person's ID
    acad_career,     -- Career, such as UGRD or GRAD
    stdnt_car_nbr,   -- Number of the student's programme within the career
    effdt,           -- First day on which the row is in force
    effseq,          -- Order among the rows of one day
    institution,     -- Institution
    acad_prog,       -- Programme
    prog_status,     -- AC active, CM completed, DC discontinued, LA on leave, and others
    admit_term,      -- Term of admission
    completion_term  -- Term of completion
from ps_acad_prog
