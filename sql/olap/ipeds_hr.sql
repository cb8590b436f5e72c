/*
kind = "view"
description = """
One row per 1 November, full or part time, occupation, race or ethnicity, and sex: an input to the IPEDS Human
Resources survey."""

[vars]
university_company = "UNV"
ipeds_statuses = ["A", "P"]  # EMPL_STATUS: at work, or on paid leave
student_classes = ["STU"]    # EMPL_CLASS of student workers, who are left out
*/
with survey as (
    select calendar_year as fall_year, calendar_date as counted_dt
    from dm.dim_calendar
    where calendar_month = 11 and day_of_month = 1 and calendar_year >= $first_year and calendar_date <= current_date
),

employee as (
    select
        job.stage_source, job.emplid, survey.fall_year, survey.counted_dt, job.setid_jobcode, job.jobcode,
        one_if(job.full_part_time = 'F') as full_time_ind
    from dw.w_psft_wevt_job_ps as job
    inner join survey on survey.counted_dt >= job.effdt and survey.counted_dt < job.effective_to
    where job.per_org = 'EMP' and job.company = $university_company
        and job.empl_status in ($ipeds_statuses) and (job.empl_class in ($student_classes)) is not true
    qualify row_number() over (
        partition by job.stage_source, job.emplid, survey.fall_year
        order by one_if(job.job_indicator = 'P') desc, job.empl_rcd
    ) = 1
),

-- As in a lookup, a job code's first row also serves for earlier dates.
occupation as (
    select
        stage_source, setid, jobcode, us_soc_cd,
        case when row_number() over history = 1 then date '0001-01-01' else effdt end as effective_from,
        coalesce(lead(effdt) over history, date '9999-12-31') as effective_to
    from ps.ps_jobcode_soc
    window history as (partition by stage_source, setid, jobcode order by effdt)
),

described as (
    select
        employee.stage_source, employee.fall_year, employee.full_time_ind,
        blank_to_null(occupation.us_soc_cd) as soc_code,
        coalesce(person.race_ethnicity, 'unknown') as race_ethnicity,
        coalesce(person.sex, 'U') as sex
    from employee
    left join occupation
        on occupation.stage_source = employee.stage_source
        and occupation.setid = employee.setid_jobcode
        and occupation.jobcode = employee.jobcode
        and employee.counted_dt >= occupation.effective_from and employee.counted_dt < occupation.effective_to
    left join dw.person_demographics as person
        on person.stage_source = employee.stage_source and person.emplid = employee.emplid
)

select
    stage_source,                           -- Source that the row came from
    fall_year,                              -- Year of the 1 November
    full_time_ind,                          -- 1 full time, 0 part time
    soc_code,                               -- Job code's occupation on that day
    race_ethnicity,                         -- Category, as IPEDS has them
    sex,                                    -- F, M, X or U (unknown)
    cast(count(*) as integer) as employees  -- People, each in one job, the primary first
from described
group by stage_source, fall_year, full_time_ind, soc_code, race_ethnicity, sex
