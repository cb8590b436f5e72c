/*
kind = "table"
description = """
One row per earnings line from payroll_start on, with what payroll needs from the job row in force at the period's
end. It carries a corrected job row to just the pay lines that it affects."""
key = ["stage_source", "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "addl_nbr"]
slice = ["stage_source", "emplid"]
*/
with job as (
    select stage_source, emplid, empl_rcd, effdt, action, action_reason, setid_dept
    from dw.w_psft_wevt_job_ps
    where last_of_day_ind = 1
)

select
    earnings.stage_source,  -- Source that the row came from
    earnings.company,       -- Legal entity
    earnings.paygroup,      -- Pay group
    earnings.pay_end_dt,    -- Last day of the pay period
    earnings.off_cycle,     -- Y outside the regular run, otherwise N
    earnings.page_num,      -- Page of the run's paysheets
    earnings.line_num,      -- Line on the page
    earnings.addl_nbr,      -- Number of the earnings line within the pay line
    earnings.emplid,        -- Person's ID
    job.action,             -- Personnel action, such as HIR, XFR or TER
    job.action_reason,      -- Reason, which has meaning only with its action
    job.setid_dept          -- Set of the job's department; the pay tables have none
from ps.ps_pay_earnings as earnings
asof left join job
    on job.stage_source = earnings.stage_source
    and job.emplid = earnings.emplid
    and job.empl_rcd = earnings.empl_rcd
    and earnings.pay_end_dt >= job.effdt
where earnings.pay_end_dt >= $payroll_start
