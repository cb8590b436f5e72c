/*
kind = "fact"
description = """
One row per assignment and month in which it has an event or at whose end it is active, from January of first_year
through the run's month. Every month, the run's too, is stated at its last day."""
key = ["stage_source", "emplid", "empl_rcd", "month_end_dt"]
year = "month_end_dt"
slice = ["stage_source", "emplid"]
storage = "columnstore"

[lookups]
month_key = { dimension = "dm.dim_calendar", on = ["month_end_dt"] }
employee_key = { dimension = "dm.dim_employee", on = ["stage_source", "emplid"], at = "month_end_dt" }
company_key = { dimension = "dm.dim_company", on = ["stage_source", "company"], at = "month_end_dt" }
department_key = { dimension = "dm.dim_department", on = ["stage_source", "setid_dept", "deptid"], at = "month_end_dt" }
job_key = { dimension = "dm.dim_job", on = ["stage_source", "setid_jobcode", "jobcode"], at = "month_end_dt" }
position_key = { dimension = "dm.dim_position", on = ["stage_source", "position_nbr"], at = "month_end_dt" }
location_key = { dimension = "dm.dim_location", on = ["stage_source", "setid_location", "location"], at = "month_end_dt" }

# Hires and terminations belong to assignments, so it is the count of active assignments that must roll forward.
[checks.headcount_rolls_forward]
description = "Active assignments must be last month's, plus hires, less terminations."
sql = """
with total as (
    select stage_source, month_end_dt, sum(active_ind) as closing, sum(hires) as hired, sum(terminations) as ended
    from dm.w_wrkfc_evt_month_f
    group by stage_source, month_end_dt
)
select stage_source, month_end_dt, hired, ended, closing
from total
qualify closing <> lag(closing) over (partition by stage_source order by month_end_dt) + hired - ended
"""

[checks.one_primary_job]
description = "An employee must have at most one active primary job this month."
sql = """
select stage_source, emplid, count(*) as primary_jobs
from dm.w_wrkfc_evt_month_f
where month_end_dt = (select max(month_end_dt) from dw.reporting_month)
    and active_ind = 1 and per_org = 'EMP' and job_indicator = 'P'
group by stage_source, emplid
having count(*) > 1
"""
*/
with event as (
    select
        stage_source, emplid, empl_rcd, event_dt, per_org, empl_status, job_indicator, company, setid_dept, deptid,
        setid_jobcode, jobcode, position_nbr, setid_location, location, supervisor_emplid, fte, annual_rt, active_ind,
        last_day(event_dt) as event_month,
        coalesce(
            lead(event_dt) over (partition by stage_source, emplid, empl_rcd order by event_dt, effseq),
            date '9999-12-31'
        ) as next_event_dt,
        cast(sum(hire_ind) over same_month as integer) as hires,
        cast(sum(term_ind) over same_month as integer) as terminations,
        cast(sum(transfer_ind) over same_month as integer) as transfers,
        cast(sum(promotion_ind) over same_month as integer) as promotions
    from dm.w_wrkfc_evt_f
    window same_month as (partition by stage_source, emplid, empl_rcd, last_day(event_dt))
)

select
    event.stage_source,        -- Source that the row came from
    event.emplid,              -- Person's ID
    event.empl_rcd,            -- Number of the person's assignment
    months.month_end_dt,       -- Last day of the month
    event.per_org,             -- EMP employee, CWR contingent worker, POI person of interest
    event.empl_status,         -- Payroll status, such as A active, L leave or T terminated
    event.job_indicator,       -- P primary job, S secondary
    event.company,             -- Legal entity
    event.setid_dept,          -- Set that deptid belongs to
    event.deptid,              -- Department
    event.setid_jobcode,       -- Set that jobcode belongs to
    event.jobcode,             -- Job code
    event.position_nbr,        -- Position
    event.setid_location,      -- Set that location belongs to
    event.location,            -- Work location
    case
        when reporting.as_of_dt is null then event.supervisor_emplid else reporting.supervisor_emplid
    end as supervisor_emplid,  -- Supervisor at month end
    event.active_ind,          -- 1 if active at month end
    case when event.active_ind = 1 then event.fte else 0 end as fte,  -- Full-time equivalent; 0 unless active
    case when event.active_ind = 1 then event.annual_rt else 0 end as annual_rt,  -- Yearly pay; 0 unless active
    case
        when event.active_ind = 1 and event.per_org = 'EMP' and row_number() over (
            partition by event.stage_source, event.emplid, months.month_end_dt, event.active_ind, event.per_org
            order by case when event.job_indicator = 'P' then 0 else 1 end, event.empl_rcd
        ) = 1 then 1
        else 0
    end as headcount,          -- 1 on one active EMP assignment per person, primary first
    case when event.event_month = months.month_end_dt then event.hires else 0 end as hires,  -- Hires in the month
    case
        when event.event_month = months.month_end_dt then event.terminations else 0
    end as terminations,       -- Terminations in the month
    case
        when event.event_month = months.month_end_dt then event.transfers else 0
    end as transfers,          -- Transfers in the month
    case
        when event.event_month = months.month_end_dt then event.promotions else 0
    end as promotions          -- Promotions in the month
from event
inner join dw.reporting_month as months
    on months.month_end_dt >= event.event_dt
    and months.month_end_dt < event.next_event_dt
left join dw.reporting_line as reporting
    on reporting.stage_source = event.stage_source
    and reporting.emplid = event.emplid
    and reporting.empl_rcd = event.empl_rcd
    and reporting.as_of_dt = months.month_end_dt
where event.active_ind = 1 or event.event_month = months.month_end_dt
