/*
kind = "table"
description = """
One row per active version of a tree, node, and node or range of values at or beneath that node. To total by a node,
join on a code between descendant and descendant_to, and a date from effective_from up to effective_to."""
key = [
    "stage_source", "setid", "setcntrlvalue", "tree_name", "effective_from",
    "ancestor", "ancestor_level", "leaf_ind", "descendant", "descendant_to",
]
slice = ["stage_source", "tree_name"]
*/
-- An inactive version gives no rows, yet it ends the one before it.
with edition as (
    select
        stage_source, setid, setcntrlvalue, tree_name, effdt, eff_status,
        coalesce(
            lead(effdt) over (partition by stage_source, setid, setcntrlvalue, tree_name order by effdt),
            date '9999-12-31'
        ) as effective_to
    from ps.pstreedefn
),

beneath as (
    select
        stage_source, setid, setcntrlvalue, tree_name, effdt, tree_node_num,
        0 as leaf_ind, tree_node as descendant, tree_node as descendant_to
    from ps.pstreenode

    union all

    select
        stage_source, setid, setcntrlvalue, tree_name, effdt, tree_node_num,
        1, range_from, coalesce(blank_to_null(range_to), range_from)
    from ps.pstreeleaf
    where blank_to_null(range_from) is not null
)

select distinct
    edition.stage_source,                                   -- Source that the row came from
    blank_to_null(edition.setid) as setid,                  -- Set that the tree belongs to
    blank_to_null(edition.setcntrlvalue) as setcntrlvalue,  -- Business unit, for a tree that is kept by unit
    edition.tree_name,                                      -- Tree
    edition.effdt as effective_from,                        -- First day of the version
    edition.effective_to,                                   -- First day of the next version; 9999-12-31 on the last
    blank_to_null(node.tree_node) as ancestor,              -- Node
    node.tree_level_num as ancestor_level,                  -- Its level; 1 at the root, 0 in a tree without levels
    beneath.leaf_ind,                                       -- 1 for a range of values, 0 for a node
    blank_to_null(beneath.descendant) as descendant,        -- Node at or beneath it, or the range's first value
    blank_to_null(beneath.descendant_to) as descendant_to   -- That node again, or the range's last value
from edition
inner join ps.pstreenode as node
    on node.stage_source = edition.stage_source and node.setid = edition.setid
    and node.setcntrlvalue = edition.setcntrlvalue and node.tree_name = edition.tree_name
    and node.effdt = edition.effdt
inner join beneath
    on beneath.stage_source = edition.stage_source and beneath.setid = edition.setid
    and beneath.setcntrlvalue = edition.setcntrlvalue and beneath.tree_name = edition.tree_name
    and beneath.effdt = edition.effdt
    and beneath.tree_node_num between node.tree_node_num and node.tree_node_num_end
where edition.eff_status = 'A'
