/*
kind = "stage"
description = "One row per person, type of address and effective date. The street is not staged."
source = ["hcm", "campus"]
key = ["emplid", "address_type", "effdt"]
changed_at = "lastupddttm"

[types]
effdt = "date"
*/
select
    emplid,        -- Person's ID
    address_type,  -- HOME, MAIL and others
    effdt,         -- First day on which the row is in force
    eff_status,    -- A active, I inactive
    city,          -- City
    state,         -- State or province
    country,       -- Country
    lastupddttm    -- When the application last saved the row; may be NULL or stale
from ps_addresses
