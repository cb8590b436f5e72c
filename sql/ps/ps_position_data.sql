/*
kind = "stage"
description = "One row per position and effective date."
source = "hcm"
key = ["position_nbr", "effdt"]

[types]
effdt = "date"
max_head_count = "integer"
*/
select
    position_nbr,    -- Position
    effdt,           -- First day on which the row is in force
    eff_status,      -- A active, I inactive
    descr,           -- Name
    business_unit,   -- Business unit
    deptid,          -- Department
    jobcode,         -- Job code
    reports_to,      -- Supervisor's position
    posn_status,     -- A approved, P proposed, R frozen
    max_head_count,  -- Most people who may hold the position at once
    fte              -- Full-time equivalent
from ps_position_data
