/*
kind = "stage"
description = "One row per person."
source = ["hcm", "campus"]
key = ["emplid"]

[types]
birthdate = "date"
dt_of_death = "date"
*/
select
    emplid,      -- Person's ID
    birthdate,   -- Date of birth
    dt_of_death  -- Date of death
from ps_person
