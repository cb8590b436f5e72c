/*
kind = "dimension"
description = "One row per pay group and pay period."
key = ["stage_source", "company", "paygroup", "pay_end_dt"]
slice = ["stage_source", "company", "paygroup"]
*/
select
    calendar.stage_source,                                   -- Source that the row came from
    calendar.company,                                        -- Legal entity
    calendar.paygroup,                                       -- Pay group
    calendar.pay_end_dt,                                     -- Last day of the pay period
    calendar.pay_begin_dt,                                   -- First day of the pay period
    blank_to_null(calendar.run_id) as run_id,                -- Payroll's own name for the run
    blank_to_null(pay_group.pay_frequency) as pay_frequency  -- How often the group is paid
from ps.ps_pay_calendar as calendar
asof left join ps.ps_paygroup_tbl as pay_group
    on pay_group.stage_source = calendar.stage_source
    and pay_group.company = calendar.company
    and pay_group.paygroup = calendar.paygroup
    and calendar.pay_end_dt >= pay_group.effdt
