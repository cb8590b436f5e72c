/*
kind = "stage"
description = "One row per value, or range of values, that hangs on a node of a tree's version."
source = ["hcm", "fscm"]
key = ["setid", "setcntrlvalue", "tree_name", "effdt", "tree_node_num", "range_from", "range_to", "tree_branch"]
max_deletes = 1  # moving one node can renumber a whole tree
optional = true

[types]
effdt = "date"
tree_node_num = "bigint"
*/
select
    setid,          -- Set that the tree belongs to
    setcntrlvalue,  -- Business unit, for a tree that is kept by unit
    tree_name,      -- Tree
    effdt,          -- First day of the tree's version
    tree_node_num,  -- Number of the node that it hangs on
    range_from,     -- First value
    range_to,       -- Last value; may be blank for a single one
    tree_branch     -- Branch that holds the leaf
from pstreeleaf
