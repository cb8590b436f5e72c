/*
kind = "stage"
description = "One row per code of race or ethnicity and effective date."
source = ["hcm", "campus"]
key = ["setid", "ethnic_grp_cd", "effdt"]
optional = true

[types]
effdt = "date"
*/
select
    setid,          -- Set that the code belongs to
    ethnic_grp_cd,  -- Detailed code of race or ethnicity
    effdt,          -- First day on which the row is in force
    ethnic_group    -- 1 white, 2 black, 3 Hispanic, 4 Asian, 5 American Indian, 6 none, 7 Pacific Islander
from ps_ethnic_grp_tbl
