/*
kind = "table"
description = """
One row per PS_JOB row, with its hire and service dates and a flag for each thing that differs from the assignment's
previous row. Every flag is 0 on an assignment's first row."""
key = ["stage_source", "emplid", "empl_rcd", "effdt", "effseq"]
slice = ["stage_source", "emplid"]
# No `year`: a new row ends the one before it, and the two must change together whatever their years.

[checks.no_overlapping_versions]
severity = "error"
sql = """
select stage_source, emplid, empl_rcd, effdt, effseq, effective_to
from dw.w_psft_wevt_job_ps
qualify effective_to > lead(effdt) over (partition by stage_source, emplid, empl_rcd order by effdt, effseq)
"""
*/
with job as (
    select
        stage_source, emplid, empl_rcd, effdt, effseq, action, action_reason, action_dt, per_org, hr_status,
        empl_status, job_indicator, business_unit, company, paygroup, setid_dept, deptid, setid_location, location,
        setid_jobcode, jobcode, position_nbr, supervisor_id, reports_to, reg_temp, full_part_time, empl_type,
        std_hours, fte, sal_admin_plan, grade, comp_frequency, comprate, annual_rt, currency_cd, lastupddttm,
        lead(effdt) over history as next_effdt,
        lag(effdt) over history as prv_effdt,
        lag(hr_status) over history as prv_hr_status,
        lag(empl_status) over history as prv_empl_status,
        lag(setid_dept) over history as prv_setid_dept,
        lag(deptid) over history as prv_deptid,
        lag(setid_jobcode) over history as prv_setid_jobcode,
        lag(jobcode) over history as prv_jobcode,
        lag(setid_location) over history as prv_setid_location,
        lag(location) over history as prv_location,
        lag(position_nbr) over history as prv_position_nbr,
        lag(grade) over history as prv_grade,
        lag(comprate) over history as prv_comprate,
        lag(supervisor_id) over history as prv_supervisor_id,
        lag(reports_to) over history as prv_reports_to
    from ps.ps_job
    window history as (partition by stage_source, emplid, empl_rcd order by effdt, effseq)
)

select
    job.stage_source,                                   -- Source that the row came from
    job.emplid,                                         -- Person's ID
    job.empl_rcd,                                       -- Number of the person's assignment
    job.effdt,                                          -- First day on which the row is in force
    job.effseq,                                         -- Order among the rows of one day
    coalesce(job.next_effdt, date '9999-12-31') as effective_to,  -- Next row's effdt; 9999-12-31 on the last
    case when job.next_effdt = job.effdt then 0 else 1 end as last_of_day_ind,  -- 1 on the day's highest effseq
    nullif(job.action, ' ') as action,                  -- Personnel action, such as HIR, XFR or TER
    nullif(job.action_reason, ' ') as action_reason,    -- Reason, which has meaning only with its action
    job.action_dt,                                      -- Day on which the action was entered
    nullif(job.per_org, ' ') as per_org,                -- EMP employee, CWR contingent worker, POI person of interest
    nullif(job.hr_status, ' ') as hr_status,            -- A active (also on leave), I inactive
    nullif(job.empl_status, ' ') as empl_status,        -- Payroll status, such as A active, L leave or T terminated
    nullif(job.job_indicator, ' ') as job_indicator,    -- P primary job, S secondary
    nullif(job.business_unit, ' ') as business_unit,    -- Business unit
    nullif(job.company, ' ') as company,                -- Legal entity
    nullif(job.paygroup, ' ') as paygroup,              -- Pay group
    nullif(job.setid_dept, ' ') as setid_dept,          -- Set that deptid belongs to
    nullif(job.deptid, ' ') as deptid,                  -- Department
    nullif(job.setid_location, ' ') as setid_location,  -- Set that location belongs to
    nullif(job.location, ' ') as location,              -- Work location
    nullif(job.setid_jobcode, ' ') as setid_jobcode,    -- Set that jobcode belongs to
    nullif(job.jobcode, ' ') as jobcode,                -- Job code
    nullif(job.position_nbr, ' ') as position_nbr,      -- Position
    nullif(job.supervisor_id, ' ') as supervisor_id,    -- Supervisor, where the row names a person
    nullif(job.reports_to, ' ') as reports_to,          -- Supervisor's position
    nullif(job.reg_temp, ' ') as reg_temp,              -- R regular, T temporary
    nullif(job.full_part_time, ' ') as full_part_time,  -- F full time, P part time
    nullif(job.empl_type, ' ') as empl_type,            -- S salaried, H hourly, E exception hourly
    job.std_hours,                                      -- Standard hours
    job.fte,                                            -- Full-time equivalent
    nullif(job.sal_admin_plan, ' ') as sal_admin_plan,  -- Salary plan
    nullif(job.grade, ' ') as grade,                    -- Grade within the salary plan
    nullif(job.comp_frequency, ' ') as comp_frequency,  -- Period that comprate is stated for
    job.comprate,                                       -- Rate of pay
    job.annual_rt,                                      -- Rate of pay for a year
    nullif(job.currency_cd, ' ') as currency_cd,        -- Currency of the rates
    job.lastupddttm,                                    -- When the application last saved the row; may be NULL or stale
    employment.orig_hire_dt,                            -- First hire date of the employment instance
    assignment.service_dt,                              -- Day from which the assignment's service counts
    nullif(job.prv_hr_status, ' ') as prv_hr_status,    -- Previous row's hr_status
    nullif(job.prv_deptid, ' ') as prv_deptid,          -- Previous row's department
    nullif(job.prv_jobcode, ' ') as prv_jobcode,        -- Previous row's job code
    case
        when job.prv_effdt is null then 0
        when job.deptid is distinct from job.prv_deptid or job.setid_dept is distinct from job.prv_setid_dept then 1
        else 0
    end as dept_change_ind,                             -- 1 if deptid or its set differs
    case
        when job.prv_effdt is null then 0
        when job.jobcode is distinct from job.prv_jobcode then 1
        when job.setid_jobcode is distinct from job.prv_setid_jobcode then 1
        else 0
    end as job_change_ind,                              -- 1 if jobcode or its set differs
    case
        when job.prv_effdt is null then 0
        when job.location is distinct from job.prv_location then 1
        when job.setid_location is distinct from job.prv_setid_location then 1
        else 0
    end as location_change_ind,                         -- 1 if location or its set differs
    case
        when job.prv_effdt is not null and job.position_nbr is distinct from job.prv_position_nbr then 1 else 0
    end as position_change_ind,                         -- 1 if position_nbr differs
    case
        when job.prv_effdt is not null and job.grade is distinct from job.prv_grade then 1 else 0
    end as grade_change_ind,                            -- 1 if grade differs
    case
        when job.prv_effdt is not null and job.empl_status is distinct from job.prv_empl_status then 1 else 0
    end as status_change_ind,                           -- 1 if empl_status differs
    case
        when job.prv_effdt is not null and job.comprate is distinct from job.prv_comprate then 1 else 0
    end as pay_change_ind,                              -- 1 if comprate differs
    case
        when job.prv_effdt is null then 0
        when job.supervisor_id is distinct from job.prv_supervisor_id then 1
        when job.reports_to is distinct from job.prv_reports_to then 1
        else 0
    end as supervisor_change_ind                        -- 1 if supervisor_id or reports_to differs
from job
left join ps.ps_per_org_asgn as assignment
    on assignment.stage_source = job.stage_source
    and assignment.emplid = job.emplid
    and assignment.empl_rcd = job.empl_rcd
left join ps.ps_per_org_inst as employment
    on employment.stage_source = job.stage_source
    and employment.emplid = job.emplid
    and employment.org_instance_ern = assignment.org_instance_ern
