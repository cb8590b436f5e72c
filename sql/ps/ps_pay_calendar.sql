/*
kind = "stage"
description = "One row per pay group and pay period."
source = "hcm"
key = ["company", "paygroup", "pay_end_dt"]

[types]
pay_end_dt = "date"
pay_begin_dt = "date"
*/
select
    company,       -- Legal entity
    paygroup,      -- Pay group
    pay_end_dt,    -- Last day of the pay period
    pay_begin_dt,  -- First day of the pay period
    run_id         -- Payroll's own name for the run
from ps_pay_calendar
