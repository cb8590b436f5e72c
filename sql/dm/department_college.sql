/*
kind = "table"
description = """
One row per version of a department tree and department of its set, with the college that the department lies under.
Join it on one tree_name, and on a date from effective_from up to effective_to."""
key = ["stage_source", "setid", "deptid", "tree_name", "effective_from"]
slice = ["stage_source"]

[vars]
department_trees = ["DEPT_SECURITY", "DEPARTMENTS"]
college_level = 2  # the root is level 1
*/
-- A version with leaves holds its departments there. In one without, the nodes are the departments.
with placed as (
    select
        stage_source, setid, tree_name, effective_from, effective_to,
        ancestor, ancestor_level, descendant, descendant_to
    from dm.bridge_tree
    where tree_name in ($department_trees) and setcntrlvalue is null
    qualify leaf_ind = max(leaf_ind) over (partition by stage_source, setid, tree_name, effective_from)
),

edition as (
    select distinct stage_source, setid, tree_name, effective_from, effective_to from placed
),

department as (
    select distinct stage_source, setid, deptid from ps.ps_dept_tbl
),

-- Single values join by equality, which spares a large tree the comparison of every pair.
covered as (
    select placed.stage_source, placed.setid, placed.tree_name, placed.effective_from, placed.ancestor,
        placed.descendant as deptid
    from placed
    where placed.ancestor_level = $college_level and placed.descendant = placed.descendant_to

    union all

    select placed.stage_source, placed.setid, placed.tree_name, placed.effective_from, placed.ancestor,
        department.deptid
    from placed
    inner join department
        on department.stage_source = placed.stage_source
        and department.setid = coalesce(placed.setid, ' ')
        and department.deptid between placed.descendant and placed.descendant_to
    where placed.ancestor_level = $college_level and placed.descendant < placed.descendant_to
)

select
    edition.stage_source,             -- Source that the row came from
    edition.setid,                    -- Set that the tree and the department belong to
    department.deptid,                -- Department
    edition.tree_name,                -- Tree
    edition.effective_from,           -- First day of the tree's version
    edition.effective_to,             -- First day of its next version; 9999-12-31 on the last
    min(covered.ancestor) as college  -- Node above it at college_level, the lowest of several; NULL if none
from edition
inner join department
    on department.stage_source = edition.stage_source and department.setid = coalesce(edition.setid, ' ')
left join covered
    on covered.stage_source = edition.stage_source
    and coalesce(covered.setid, ' ') = department.setid
    and covered.tree_name = edition.tree_name
    and covered.effective_from = edition.effective_from
    and covered.deptid = department.deptid
group by
    edition.stage_source, edition.setid, department.deptid, edition.tree_name,
    edition.effective_from, edition.effective_to
