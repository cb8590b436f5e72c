/*
kind = "stage"
description = "One row per person, type of name and effective date."
source = ["hcm", "campus"]
key = ["emplid", "name_type", "effdt"]
changed_at = "lastupddttm"

[types]
effdt = "date"
*/
select
    emplid,      -- Person's ID
    name_type,   -- PRI primary, PRF preferred, and others
    effdt,       -- First day on which the row is in force
    name,        -- Full name, last name first
    first_name,  -- First name
    last_name,   -- Last name
    lastupddttm  -- When the application last saved the row; may be NULL or stale
from ps_names
