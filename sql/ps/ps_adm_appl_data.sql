/*
kind = "stage"
description = "One row per application for admission. The card numbers on it are not staged."
source = "campus"
key = ["emplid", "acad_career", "stdnt_car_nbr", "adm_appl_nbr"]
optional = true

[types]
stdnt_car_nbr = "integer"
*/
select
    emplid,         -- Person's ID
    acad_career,    -- Career, such as UGRD or GRAD
    stdnt_car_nbr,  -- Number of a programme within the career
    adm_appl_nbr,   -- Application number
    admit_type      -- Kind of applicant, such as first-year or transfer
from ps_adm_appl_data
