/*
kind = "stage"
description = "One row per field, code and effective date: what PeopleSoft's short codes mean."
source = ["hcm", "campus"]
key = ["fieldname", "fieldvalue", "effdt"]

[types]
effdt = "date"
*/
select
    fieldname,     -- Field that holds the code
    fieldvalue,    -- The code
    effdt,         -- First day on which the row is in force
    eff_status,    -- A active, I inactive
    xlatlongname,  -- What the code means
    xlatshortname  -- The same, in short
from psxlatitem
