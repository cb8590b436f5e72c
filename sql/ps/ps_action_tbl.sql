/*
kind = "stage"
description = "One row per personnel action and effective date."
source = "hcm"
key = ["action", "effdt"]

[types]
effdt = "date"
*/
select
    action,       -- Personnel action, such as HIR, XFR or TER
    effdt,        -- First day on which the row is in force
    action_descr  -- Name of the action
from ps_action_tbl
