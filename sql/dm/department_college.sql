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
with placing as (
    select
        stage_source, setid, tree_name, effective_from, effective_to,
        ancestor, ancestor_level, descendant, descendant_to
    from dm.bridge_tree
    where tree_name in ($department_trees) and setcntrlvalue is null
    qualify leaf_ind = max(leaf_ind) over (partition by stage_source, setid, tree_name, effective_from)
),

edition as (
    select distinct stage_source, setid, tree_name, effective_from, effective_to from placing
),

department as (
    select distinct stage_source, setid, deptid from ps.ps_dept_tbl
),

-- Single values join by equality, which spares a large tree the comparison of every pair.
covered as (
    select placing.stage_source, placing.setid, placing.tree_name, placing.effective_from, placing.ancestor,
        placing.descendant as deptid
    from placing
    where placing.ancestor_level = $college_level and placing.descendant = placing.descendant_to

    union all

    select placing.stage_source, placing.setid, placing.tree_name, placing.effective_from, placing.ancestor,
        department.deptid
    from placing
    inner join department
        on department.stage_source = placing.stage_source
        and department.setid = coalesce(placing.setid, ' ')
        and department.deptid between placing.descendant and placing.descendant_to
    where placing.ancestor_level = $college_level and placing.descendant < placing.descendant_to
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
