/*
kind = "stage"
description = "One row per pay group and effective date."
source = "hcm"
key = ["company", "paygroup", "effdt"]

[types]
effdt = "date"
*/
select
    company,       -- Legal entity
    paygroup,      -- Pay group
    effdt,         -- First day on which the row is in force
    pay_frequency  -- How often the group is paid
from ps_paygroup_tbl
