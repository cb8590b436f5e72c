/*
kind = "dimension"
description = "One row per version of a person who has a programme, a term, a class or a degree."
key = ["stage_source", "emplid"]
effective = "effdt"
overwrite = ["ferpa_ind"]
slice = ["stage_source", "emplid"]
*/
with mention as (
    select stage_source, emplid from ps.ps_acad_prog
    union all
    select stage_source, emplid from ps.ps_stdnt_car_term
    union all
    select stage_source, emplid from ps.ps_stdnt_enrl
    union all
    select stage_source, emplid from ps.ps_acad_degr
),

student as (
    select distinct stage_source, emplid from mention
)

select
    student.stage_source,                                -- Source that the row came from
    student.emplid,                                      -- Person's ID
    coalesce(person.effdt, date '1900-01-01') as effdt,  -- First day on which the row is in force
    person.name,                                         -- Full name, last name first
    person.first_name,                                   -- First name
    person.last_name,                                    -- Last name
    person.sex,                                          -- F, M, X or U (unknown)
    person.city,                                         -- Home city
    person.state,                                        -- Home state or province
    person.country,                                      -- Home country
    person.email_addr,                                   -- Today's e-mail address, on every version
    person.birthdate,                                    -- Date of birth
    person.dt_of_death,                                  -- Date of death
    case when privacy.ferpa = 'Y' then 1 else 0 end as ferpa_ind  -- 1 on every version while a FERPA hold stands
from student
left join dw.person_history as person on person.stage_source = student.stage_source and person.emplid = student.emplid
left join ps.ps_person_sa as privacy on privacy.stage_source = student.stage_source and privacy.emplid = student.emplid
