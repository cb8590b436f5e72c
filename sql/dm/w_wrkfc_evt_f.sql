/*
kind = "fact"
description = """
One row per job row, and one for each day on which an active assignment's supervisor changes with no job row of its
own."""
key = ["stage_source", "emplid", "empl_rcd", "event_dt", "effseq"]
year = "event_dt"
slice = ["stage_source", "emplid"]
storage = "page"

# The site's event mapping. An entry is an action, or an action and reason written as "POS/PRO".
[vars]
transfer_actions = ["XFR"]
promotion_actions = ["PRO"]
voluntary_actions = ["RET", "RWP", "TER/RES"]
involuntary_actions = ["LOF"]

[lookups]
event_date_key = { dimension = "dm.dim_calendar", on = ["event_dt"] }
event_type_key = { dimension = "dm.dim_event_type", on = ["stage_source", "event_type"] }
reason_key = { dimension = "dm.dim_reason", on = ["stage_source", "action", "action_reason"], at = "event_dt" }
employee_key = { dimension = "dm.dim_employee", on = ["stage_source", "emplid"], at = "event_dt" }
supervisor_key = { dimension = "dm.dim_employee", on = ["stage_source", "supervisor_emplid"], at = "event_dt" }
company_key = { dimension = "dm.dim_company", on = ["stage_source", "company"], at = "event_dt" }
department_key = { dimension = "dm.dim_department", on = ["stage_source", "setid_dept", "deptid"], at = "event_dt" }
job_key = { dimension = "dm.dim_job", on = ["stage_source", "setid_jobcode", "jobcode"], at = "event_dt" }
position_key = { dimension = "dm.dim_position", on = ["stage_source", "position_nbr"], at = "event_dt" }
location_key = { dimension = "dm.dim_location", on = ["stage_source", "setid_location", "location"], at = "event_dt" }
*/
with job_event as (
    select
        stage_source, emplid, empl_rcd, effdt as event_dt, effseq, effdt as job_effdt, effseq as job_effseq,
        action, action_reason,
        case when hr_status = 'A' and prv_hr_status is distinct from 'A' then 1 else 0 end as hire_ind,
        case when hr_status is distinct from 'A' and prv_hr_status = 'A' then 1 else 0 end as term_ind,
        first_value(supervisor_id) over (
            partition by stage_source, emplid, empl_rcd, effdt order by effseq desc
        ) as supervisor_id
    from dw.w_psft_wevt_job_ps

    union all

    select stage_source, emplid, empl_rcd, as_of_dt, -1, job_effdt, job_effseq, null, null, 0, 0, null
    from dw.reporting_line
    where handover_ind = 1
),

event as (
    select
        stage_source, emplid, empl_rcd, event_dt, effseq, job_effdt, job_effseq,
        action, action_reason, hire_ind, term_ind, supervisor_id,
        case
            when action in ($transfer_actions) or action || '/' || action_reason in ($transfer_actions) then 1 else 0
        end as transfer_ind,
        case
            when action in ($promotion_actions) or action || '/' || action_reason in ($promotion_actions) then 1 else 0
        end as promotion_ind,
        case
            when action || '/' || action_reason in ($voluntary_actions) then 'voluntary'
            when action || '/' || action_reason in ($involuntary_actions) then 'involuntary'
            when action in ($voluntary_actions) then 'voluntary'
            when action in ($involuntary_actions) then 'involuntary'
            else 'termination'
        end as exit_type
    from job_event
)

select
    event.stage_source,   -- Source that the row came from
    event.emplid,         -- Person's ID
    event.empl_rcd,       -- Number of the person's assignment
    event.event_dt,       -- Day on which the event takes effect
    event.effseq,         -- Job row's sequence; -1 without a job row
    case
        when event.effseq = -1 then 'supervisor'
        when event.hire_ind = 1 and (job.prv_hr_status is not null or event.action = 'REH') then 'rehire'
        when event.hire_ind = 1 then 'hire'
        when event.term_ind = 1 then event.exit_type
        when event.promotion_ind = 1 then 'promotion'
        when event.transfer_ind = 1 then 'transfer'
        when job.status_change_ind = 1 then 'status'
        when job.pay_change_ind = 1 then 'pay'
        when job.supervisor_change_ind = 1 then 'supervisor'
        else 'other'
    end as event_type,    -- The weightiest thing that happened; see dm.dim_event_type
    event.action,         -- Personnel action, such as HIR, XFR or TER
    event.action_reason,  -- Reason, which has meaning only with its action
    job.per_org,          -- EMP employee, CWR contingent worker, POI person of interest
    job.empl_status,      -- Payroll status, such as A active, L leave or T terminated
    job.job_indicator,    -- P primary job, S secondary
    job.company,          -- Legal entity
    job.setid_dept,       -- Set that deptid belongs to
    job.deptid,           -- Department
    job.setid_jobcode,    -- Set that jobcode belongs to
    job.jobcode,          -- Job code
    job.position_nbr,     -- Position
    job.setid_location,   -- Set that location belongs to
    job.location,         -- Work location
    coalesce(event.supervisor_id, reporting.supervisor_emplid) as supervisor_emplid,  -- Supervisor at the day's end
    job.fte,              -- Full-time equivalent
    job.annual_rt,        -- Rate of pay for a year
    case when job.hr_status = 'A' then 1 else 0 end as active_ind,  -- 1 if active after the event
    event.hire_ind,       -- 1 on an active row that is first or follows an inactive one
    event.term_ind,       -- 1 on an inactive row that follows an active one
    event.transfer_ind,   -- 1 if the action is among transfer_actions
    event.promotion_ind   -- 1 if the action is among promotion_actions
from event
inner join dw.w_psft_wevt_job_ps as job
    on job.stage_source = event.stage_source
    and job.emplid = event.emplid
    and job.empl_rcd = event.empl_rcd
    and job.effdt = event.job_effdt
    and job.effseq = event.job_effseq
left join dw.reporting_line as reporting
    on reporting.stage_source = event.stage_source
    and reporting.emplid = event.emplid
    and reporting.empl_rcd = event.empl_rcd
    and reporting.as_of_dt = event.event_dt
