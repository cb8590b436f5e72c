/*
kind = "stage"
description = "One row per node of a tree's version. A branch repeats its top node."
source = ["hcm", "fscm"]
key = ["setid", "setcntrlvalue", "tree_name", "effdt", "tree_node_num", "tree_node", "tree_branch"]
max_deletes = 1  # moving one node can renumber a whole tree
optional = true

[types]
effdt = "date"
tree_node_num = "bigint"
tree_node_num_end = "bigint"
tree_level_num = "integer"
*/
select
    setid,              -- Set that the tree belongs to
    setcntrlvalue,      -- Business unit, for a tree that is kept by unit
    tree_name,          -- Tree
    effdt,              -- First day of the tree's version
    tree_node_num,      -- Node's number, which changes when nodes move
    tree_node,          -- Node
    tree_branch,        -- Branch that holds the node
    tree_node_num_end,  -- Highest number beneath the node
    tree_level_num      -- Level; 1 at the root, 0 in a tree without levels
from pstreenode
