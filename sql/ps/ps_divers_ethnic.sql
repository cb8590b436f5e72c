/*
kind = "stage"
description = "One row per person and race or ethnicity that they report."
source = ["hcm", "campus"]
key = ["emplid", "reg_region", "ethnic_grp_cd"]
optional = true
*/
select
    emplid,         -- Person's ID
    reg_region,     -- Region whose categories apply, such as USA
    ethnic_grp_cd,  -- Detailed code of race or ethnicity
    setid           -- Set that the code belongs to
from ps_divers_ethnic
