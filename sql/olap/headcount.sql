/*
kind = "table"
description = """
One row per month, department and kind of worker: headcount and turnover. Sum the balances (headcount, assignments,
fte, annual_rt) within a month only."""
key = ["stage_source", "month_end_dt", "setid_dept", "deptid", "per_org"]
year = "month_end_dt"
slice = ["stage_source", "month_end_dt", "deptid"]
*/
select
    stage_source,                                         -- Source that the row came from
    month_end_dt,                                         -- Last day of the month
    setid_dept,                                           -- Set that deptid belongs to
    deptid,                                               -- Department
    per_org,                                              -- EMP employee, CWR contingent worker, POI person of interest
    month_key,                                            -- Month's last day in dm.dim_calendar
    department_key,                                       -- Version of dm.dim_department
    cast(sum(headcount) as integer) as headcount,         -- Employees at month end, each counted once
    cast(sum(active_ind) as integer) as assignments,      -- Active assignments at month end
    cast(sum(fte) as decimal(18, 6)) as fte,              -- Full-time equivalents at month end
    cast(sum(annual_rt) as decimal(18, 3)) as annual_rt,  -- Yearly pay of the active assignments
    cast(sum(hires) as integer) as hires,                 -- Hires in the month
    cast(sum(terminations) as integer) as terminations,   -- Terminations in the month
    cast(sum(transfers) as integer) as transfers,         -- Transfers in the month
    cast(sum(promotions) as integer) as promotions        -- Promotions in the month
from dm.w_wrkfc_evt_month_f
group by stage_source, month_end_dt, setid_dept, deptid, per_org, month_key, department_key
