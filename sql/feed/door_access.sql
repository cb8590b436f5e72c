/*
kind = "table"
description = """
One row per person and role, for a door-access system: staff with an active assignment, and students with an active
programme, on the run's date."""
key = ["stage_source", "emplid", "role"]
export = { path = "feeds/door_access.csv", spreadsheet = false }

[checks.everyone_has_a_name]
sql = "select stage_source, emplid, role from feed.door_access where last_name is null"
*/
with staff as (
    select stage_source, emplid, deptid, location
    from dw.w_psft_wevt_job_ps
    where hr_status = 'A' and effdt <= current_date and effective_to > current_date
    qualify row_number() over (
        partition by stage_source, emplid order by case when job_indicator = 'P' then 0 else 1 end, empl_rcd
    ) = 1
),

card_holder as (
    select stage_source, emplid, 'staff' as role, deptid as unit, location from staff
    union all
    select stage_source, emplid, 'student', min(acad_prog), null
    from dw.student_program
    where prog_status = 'AC' and effdt <= current_date and effective_to > current_date
    group by stage_source, emplid
)

select
    card_holder.stage_source,  -- Source that the row came from
    card_holder.emplid,        -- Person's ID
    card_holder.role,          -- staff or student
    person.first_name,         -- First name
    person.last_name,          -- Last name
    person.email_addr,         -- E-mail address
    card_holder.unit,          -- Department of the primary job, or the student's programme
    card_holder.location       -- Work location of the primary job
from card_holder
left join dw.person_history as person
    on person.stage_source = card_holder.stage_source
    and person.emplid = card_holder.emplid
    and (person.effdt <= current_date or person.first_ind = 1)
    and person.effective_to > current_date
where person.dt_of_death is null
