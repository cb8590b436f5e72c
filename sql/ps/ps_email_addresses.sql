/*
kind = "stage"
description = "One row per person and type of e-mail address."
source = ["hcm", "campus"]
key = ["emplid", "e_addr_type"]
*/
select
    emplid,          -- Person's ID
    e_addr_type,     -- BUSN, CAMP, HOME and others
    email_addr,      -- E-mail address
    pref_email_flag  -- Y on a preferred address
from ps_email_addresses
