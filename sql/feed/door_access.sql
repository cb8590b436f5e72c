/*
kind = "table"
description = """
One row per living person and role, for a door-access system: staff with an active assignment, and students with an
active programme, on the run's date. It stays within the university, so students with a FERPA hold are kept and marked."""
key = ["stage_source", "emplid", "role"]
slice = ["stage_source", "emplid"]
export = "feeds/door_access.csv"

[checks.everyone_has_a_name]
description = "A card needs a last name."
sql = "select stage_source, emplid, role from feed.door_access where last_name is null"
*/
-- is_current moves only on the rows that a new day concerns, where current_date would recompute everyone.
with card_holder as (
    select stage_source, emplid, 'staff' as role, deptid as unit, location
    from dm.dim_assignment
    where is_current = 1 and deleted_at is null and hr_status = 'A'
    qualify row_number() over (
        partition by stage_source, emplid order by case when job_indicator = 'P' then 0 else 1 end, empl_rcd
    ) = 1

    union all

    select stage_source, emplid, 'student', min(acad_prog), null
    from acad.dim_student_program
    where is_current = 1 and deleted_at is null and prog_status = 'AC'
    group by stage_source, emplid
),

person_version as (
    select
        stage_source, emplid, 'staff' as role, first_name, last_name, email_addr, dt_of_death, 0 as ferpa_ind,
        effective_from, effective_to, is_current
    from dm.dim_employee

    union all

    select
        stage_source, emplid, 'student', first_name, last_name, email_addr, dt_of_death, ferpa_ind,
        effective_from, effective_to, is_current
    from acad.dim_student
),

-- Someone whose name rows all lie ahead goes by the first.
person as (
    select stage_source, emplid, role, first_name, last_name, email_addr, dt_of_death, ferpa_ind
    from person_version
    where effective_from < effective_to
    qualify row_number() over (partition by stage_source, emplid, role order by is_current desc, effective_from) = 1
)

select
    card_holder.stage_source,  -- Source that the row came from
    card_holder.emplid,        -- Person's ID
    card_holder.role,          -- staff or student
    person.first_name,         -- First name
    person.last_name,          -- Last name
    person.email_addr,         -- E-mail address
    card_holder.unit,          -- Department of the primary job, or the student's programme
    card_holder.location,      -- Work location of the primary job
    person.ferpa_ind           -- 1 for a student with a FERPA hold; 0 on staff rows
from card_holder
inner join person
    on person.stage_source = card_holder.stage_source
    and person.emplid = card_holder.emplid
    and person.role = card_holder.role
where person.dt_of_death is null
