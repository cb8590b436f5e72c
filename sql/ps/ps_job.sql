/*
kind = "stage"
description = "One row per assignment, effective date and sequence: the job history."
source = "hcm"
key = ["emplid", "empl_rcd", "effdt", "effseq"]
changed_at = "lastupddttm"
year = "effdt"

[types]
empl_rcd = "integer"
effdt = "date"
effseq = "integer"
action_dt = "date"
*/
select
    emplid,          -- Person's ID
    empl_rcd,        -- Number of the person's assignment
    effdt,           -- First day on which the row is in force
    effseq,          -- Order among the rows of one day
    action,          -- Personnel action, such as HIR, XFR or TER
    action_reason,   -- Reason, which has meaning only with its action
    action_dt,       -- Day on which the action was entered
    per_org,         -- EMP employee, CWR contingent worker, POI person of interest
    hr_status,       -- A active (also on leave), I inactive
    empl_status,     -- Payroll status, such as A active, L leave or T terminated
    job_indicator,   -- P primary job, S secondary
    business_unit,   -- Business unit
    company,         -- Legal entity
    paygroup,        -- Pay group
    setid_dept,      -- Set that deptid belongs to
    deptid,          -- Department
    setid_location,  -- Set that location belongs to
    location,        -- Work location
    setid_jobcode,   -- Set that jobcode belongs to
    jobcode,         -- Job code
    position_nbr,    -- Position
    supervisor_id,   -- Supervisor, where the row names a person
    reports_to,      -- Supervisor's position
    reg_temp,        -- R regular, T temporary
    full_part_time,  -- F full time, P part time
    empl_type,       -- S salaried, H hourly, E exception hourly
    empl_class,      -- Class of employee; each site has its own codes
    std_hours,       -- Standard hours
    fte,             -- Full-time equivalent
    sal_admin_plan,  -- Salary plan
    grade,           -- Grade within the salary plan
    comp_frequency,  -- Period that comprate is stated for
    comprate,        -- Rate of pay
    annual_rt,       -- Rate of pay for a year
    currency_cd,     -- Currency of the rates
    lastupddttm      -- When the application last saved the row; may be NULL or stale
from ps_job
