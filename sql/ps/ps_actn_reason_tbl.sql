/*
kind = "stage"
description = "One row per action, reason and effective date."
source = "hcm"
key = ["action", "action_reason", "effdt"]

[types]
effdt = "date"
*/
select
    action,         -- Personnel action, such as HIR, XFR or TER
    action_reason,  -- Reason, which has meaning only with its action
    effdt,          -- First day on which the row is in force
    eff_status,     -- A active, I inactive
    descr           -- Name
from ps_actn_reason_tbl
