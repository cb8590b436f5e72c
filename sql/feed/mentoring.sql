/*
kind = "table"
description = """
One row per living student or graduate with an e-mail address on the run's date, for a mentoring platform.
Students with a FERPA hold are left out."""
key = ["stage_source", "emplid"]
slice = ["stage_source", "emplid"]
export = "feeds/mentoring.csv"

[checks.no_ferpa_holds]
description = "No one with a FERPA hold may be sent outside the university."
severity = "error"
sql = """
select sent.stage_source, sent.emplid
from feed.mentoring as sent
inner join ps.ps_person_sa as privacy on privacy.stage_source = sent.stage_source and privacy.emplid = sent.emplid
where privacy.ferpa = 'Y'
"""
*/
with program as (
    select stage_source, emplid, effective_from, acad_career, acad_prog, acad_plan, prog_status
    from acad.dim_student_program
    where is_current = 1 and deleted_at is null and prog_status in ('AC', 'CM')
    qualify row_number() over (
        partition by stage_source, emplid
        order by case when prog_status = 'AC' then 0 else 1 end, effective_from desc, acad_career, stdnt_car_nbr
    ) = 1
),

-- Someone whose name rows all lie ahead goes by the first.
person as (
    select stage_source, emplid, first_name, last_name, email_addr, city, state, country, dt_of_death
    from acad.dim_student
    where effective_from < effective_to
    qualify row_number() over (partition by stage_source, emplid order by is_current desc, effective_from) = 1
)

select
    program.stage_source,   -- Source that the row came from
    program.emplid,         -- Person's ID
    case when program.prog_status = 'AC' then 'student' else 'graduate' end as role,  -- student or graduate
    person.first_name,      -- First name
    person.last_name,       -- Last name
    person.email_addr,      -- E-mail address
    person.city,            -- Home city
    person.state,           -- Home state or province
    person.country,         -- Home country
    program.acad_career,    -- Career, such as UGRD or GRAD
    program.acad_prog,      -- Active programme, or else the latest one completed
    program.acad_plan,      -- Its first plan, usually the major
    case
        when program.prog_status = 'CM' then cast(year(program.effective_from) as integer)
    end as graduation_year  -- Year in which a graduate completed it
from program
inner join person on person.stage_source = program.stage_source and person.emplid = program.emplid
left join ps.ps_person_sa as privacy on privacy.stage_source = program.stage_source and privacy.emplid = program.emplid
where privacy.ferpa is distinct from 'Y' and person.email_addr is not null and person.dt_of_death is null
