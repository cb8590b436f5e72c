/*
kind = "stage"
description = "One row per version of a tree."
source = ["hcm", "fscm"]
key = ["setid", "setcntrlvalue", "tree_name", "effdt"]
optional = true

[types]
effdt = "date"
*/
select
    setid,          -- Set that the tree belongs to
    setcntrlvalue,  -- Business unit, for a tree that is kept by unit
    tree_name,      -- Tree
    effdt,          -- First day of the tree's version
    eff_status      -- A active, I inactive
from pstreedefn
