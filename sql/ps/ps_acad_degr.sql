/*
kind = "stage"
description = "One row per degree or certificate, awarded or revoked."
source = "campus"
key = ["emplid", "stdnt_degr"]
year = "degr_confer_dt"
optional = true

[types]
degr_confer_dt = "date"
*/
select
    emplid,           -- Person's ID
    stdnt_degr,       -- Number of the person's degree, as text
    degree,           -- Degree, such as BS
    institution,      -- Institution
    acad_career,      -- Career, such as UGRD or GRAD
    degr_confer_dt,   -- Day on which it was conferred
    acad_degr_status  -- A awarded, R revoked
from ps_acad_degr
