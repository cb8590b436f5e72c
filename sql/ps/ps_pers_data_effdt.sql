/*
kind = "stage"
description = "One row per person and effective date of their personal details."
source = ["hcm", "campus"]
key = ["emplid", "effdt"]
changed_at = "lastupddttm"

[types]
effdt = "date"
*/
select
    emplid,            -- Person's ID
    effdt,             -- First day on which the row is in force
    sex,               -- F, M, X or U (unknown)
    highest_educ_lvl,  -- Highest level of education
    lastupddttm        -- When the application last saved the row; may be NULL or stale
from ps_pers_data_effdt
