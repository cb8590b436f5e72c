/*
kind = "table"
description = "One row per legal entity, pay period, department and earnings code, net of reversals."
key = ["stage_source", "company", "pay_end_dt", "setid_dept", "deptid", "erncd"]
year = "pay_end_dt"
slice = ["stage_source", "pay_end_dt", "deptid"]
*/
select
    stage_source,                                   -- Source that the row came from
    company,                                        -- Legal entity
    pay_end_dt,                                     -- Last day of the pay period
    setid_dept,                                     -- Set that deptid belongs to
    deptid,                                         -- Department
    erncd,                                          -- Earnings code
    company_key,                                    -- Version of dm.dim_company
    pay_period_key,                                 -- Period's last day in dm.dim_calendar
    department_key,                                 -- Version of dm.dim_department
    allowance_key,                                  -- Version of dm.dim_allowance
    cast(sum(hours) as decimal(18, 2)) as hours,    -- Hours
    cast(sum(amount) as decimal(18, 2)) as amount,  -- All amounts, also benefits and memos
    cast(sum(case when adds_to_gross = 1 then amount else 0 end) as decimal(18, 2)) as gross  -- Gross pay
from dm.fact_payroll
group by
    stage_source, company, pay_end_dt, setid_dept, deptid, erncd,
    company_key, pay_period_key, department_key, allowance_key
