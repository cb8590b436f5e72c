/*
kind = "stage"
description = "One row per person or dependant, and country in which they have a standing."
source = ["hcm", "campus"]
key = ["emplid", "dependent_id", "country"]
optional = true
*/
select
    emplid,             -- Person's ID
    dependent_id,       -- Blank for the person themself
    country,            -- Country
    citizenship_status  -- Standing there; each site has its own codes
from ps_citizenship
