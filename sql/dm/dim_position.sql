/*
kind = "dimension"
description = "One row per version of a position. Its holders are in dw.position_holder."
key = ["stage_source", "position_nbr"]
effective = "effdt"
slice = ["stage_source", "position_nbr"]
*/
select
    stage_source,                                   -- Source that the row came from
    position_nbr,                                   -- Position
    effdt,                                          -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,        -- A active, I inactive
    blank_to_null(descr) as descr,                  -- Title
    blank_to_null(business_unit) as business_unit,  -- Business unit
    blank_to_null(deptid) as deptid,                -- Department
    blank_to_null(jobcode) as jobcode,              -- Job code
    blank_to_null(reports_to) as reports_to,        -- Supervisor's position
    blank_to_null(posn_status) as posn_status,      -- A approved, P proposed, R frozen
    max_head_count,                                 -- Most people who may hold the position at once
    fte                                             -- Full-time equivalent
from ps.ps_position_data
