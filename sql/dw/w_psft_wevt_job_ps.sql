/*
kind = "table"
description = """
One row per PS_JOB row, with its hire and service dates and a flag for each thing that differs from the assignment's
previous row. Every flag is 0 on an assignment's first row."""
key = ["stage_source", "emplid", "empl_rcd", "effdt", "effseq"]
slice = ["stage_source", "emplid"]
# No `year`: a new row ends the one before it, and the two must change together whatever their years.

[checks.no_overlapping_versions]
description = "A row must end no later than the next one starts."
severity = "error"
sql = """
select stage_source, emplid, empl_rcd, effdt, effseq, effective_to
from dw.w_psft_wevt_job_ps
qualify effective_to > lead(effdt) over (partition by stage_source, emplid, empl_rcd order by effdt, effseq)
"""
*/
with job as (
    select
        stage_source,                                   -- Source that the row came from
        emplid,                                         -- Person's ID
        empl_rcd,                                       -- Number of the person's assignment
        effdt,                                          -- First day on which the row is in force
        effseq,                                         -- Order among the rows of one day
        blank_to_null(action) as action,                -- Personnel action, such as HIR, XFR or TER
        blank_to_null(action_reason) as action_reason,  -- Reason, which has meaning only with its action
        action_dt,                                      -- Day on which the action was entered
        blank_to_null(per_org) as per_org,              -- EMP employee, CWR contingent worker, POI person of interest
        blank_to_null(hr_status) as hr_status,          -- A active (also on leave), I inactive
        blank_to_null(empl_status) as empl_status,      -- Payroll status, such as A active, L leave or T terminated
        blank_to_null(job_indicator) as job_indicator,  -- P primary job, S secondary
        blank_to_null(business_unit) as business_unit,  -- Business unit
        blank_to_null(company) as company,              -- Legal entity
        blank_to_null(paygroup) as paygroup,            -- Pay group
        blank_to_null(setid_dept) as setid_dept,        -- Set that deptid belongs to
        blank_to_null(deptid) as deptid,                -- Department
        blank_to_null(setid_location) as setid_location,  -- Set that location belongs to
        blank_to_null(location) as location,            -- Work location
        blank_to_null(setid_jobcode) as setid_jobcode,  -- Set that jobcode belongs to
        blank_to_null(jobcode) as jobcode,              -- Job code
        blank_to_null(position_nbr) as position_nbr,    -- Position
        blank_to_null(supervisor_id) as supervisor_id,  -- Supervisor, where the row names a person
        blank_to_null(reports_to) as reports_to,        -- Supervisor's position
        blank_to_null(reg_temp) as reg_temp,            -- R regular, T temporary
        blank_to_null(full_part_time) as full_part_time,  -- F full time, P part time
        blank_to_null(empl_type) as empl_type,          -- S salaried, H hourly, E exception hourly
        blank_to_null(empl_class) as empl_class,          -- Class of employee; each site has its own codes
        std_hours,                                      -- Standard hours
        fte,                                            -- Full-time equivalent
        blank_to_null(sal_admin_plan) as sal_admin_plan,  -- Salary plan
        blank_to_null(grade) as grade,                  -- Grade within the salary plan
        blank_to_null(comp_frequency) as comp_frequency,  -- Period that comprate is stated for
        comprate,                                       -- Rate of pay
        annual_rt,                                      -- Rate of pay for a year
        blank_to_null(currency_cd) as currency_cd,      -- Currency of the rates
        lastupddttm                                     -- When the application last saved the row; may be NULL or stale
    from ps.ps_job
)

select
    job.*,
    employment.orig_hire_dt,                           -- First hire date of the employment instance
    assignment.service_dt,                             -- Day from which the assignment's service counts
    coalesce(
        lead(job.effdt) over history, date '9999-12-31'
    ) as effective_to,                                 -- Next row's effdt; 9999-12-31 on the last
    case
        when lead(job.effdt) over history = job.effdt then 0 else 1
    end as last_of_day_ind,                            -- 1 on the day's highest effseq
    lag(job.hr_status) over history as prv_hr_status,  -- Previous row's hr_status
    lag(job.deptid) over history as prv_deptid,        -- Previous row's department
    lag(job.jobcode) over history as prv_jobcode,      -- Previous row's job code
    case
        when row_number() over history = 1 then 0
        when job.deptid is distinct from lag(job.deptid) over history then 1
        when job.setid_dept is distinct from lag(job.setid_dept) over history then 1
        else 0
    end as dept_change_ind,                            -- 1 if deptid or setid_dept differs
    case
        when row_number() over history = 1 then 0
        when job.jobcode is distinct from lag(job.jobcode) over history then 1
        when job.setid_jobcode is distinct from lag(job.setid_jobcode) over history then 1
        else 0
    end as job_change_ind,                             -- 1 if jobcode or setid_jobcode differs
    case
        when row_number() over history = 1 then 0
        when job.location is distinct from lag(job.location) over history then 1
        when job.setid_location is distinct from lag(job.setid_location) over history then 1
        else 0
    end as location_change_ind,                        -- 1 if location or setid_location differs
    case
        when row_number() over history = 1 then 0
        when job.position_nbr is distinct from lag(job.position_nbr) over history then 1
        else 0
    end as position_change_ind,                        -- 1 if position_nbr differs
    case
        when row_number() over history = 1 then 0
        when job.grade is distinct from lag(job.grade) over history then 1
        else 0
    end as grade_change_ind,                           -- 1 if grade differs
    case
        when row_number() over history = 1 then 0
        when job.empl_status is distinct from lag(job.empl_status) over history then 1
        else 0
    end as status_change_ind,                          -- 1 if empl_status differs
    case
        when row_number() over history = 1 then 0
        when job.comprate is distinct from lag(job.comprate) over history then 1
        else 0
    end as pay_change_ind,                             -- 1 if comprate differs
    case
        when row_number() over history = 1 then 0
        when job.supervisor_id is distinct from lag(job.supervisor_id) over history then 1
        when job.reports_to is distinct from lag(job.reports_to) over history then 1
        else 0
    end as supervisor_change_ind                       -- 1 if supervisor_id or reports_to differs
from job
left join ps.ps_per_org_asgn as assignment
    on assignment.stage_source = job.stage_source
    and assignment.emplid = job.emplid
    and assignment.empl_rcd = job.empl_rcd
left join ps.ps_per_org_inst as employment
    on employment.stage_source = job.stage_source
    and employment.emplid = job.emplid
    and employment.org_instance_ern = assignment.org_instance_ern
window history as (partition by job.stage_source, job.emplid, job.empl_rcd order by job.effdt, job.effseq)
