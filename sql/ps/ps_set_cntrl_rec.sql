/*
kind = "stage"
description = "One row per business unit and setup table, with the set that the unit uses."
source = "fscm"
key = ["setcntrlvalue", "recname"]
optional = true
*/
select distinct
    setcntrlvalue,  -- Business unit
    recname,        -- Setup table, without PS_
    setid           -- Set that the unit's codes belong to
from ps_set_cntrl_rec
