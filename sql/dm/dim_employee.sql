/*
kind = "dimension"
description = "One row per version of a person who has a job row, contingent workers included."
key = ["stage_source", "emplid"]
effective = "effdt"
slice = ["stage_source", "emplid"]
*/
with employee as (
    select distinct stage_source, emplid from ps.ps_job
)

select
    employee.stage_source,                               -- Source that the row came from
    employee.emplid,                                     -- Person's ID
    coalesce(person.effdt, date '1900-01-01') as effdt,  -- First day on which the row is in force
    person.name,                                         -- Full name, last name first
    person.first_name,                                   -- First name
    person.last_name,                                    -- Last name
    person.sex,                                          -- F, M, X or U (unknown)
    person.highest_educ_lvl,                             -- Highest level of education
    person.city,                                         -- Home city
    person.state,                                        -- Home state or province
    person.country,                                      -- Home country
    person.email_addr,                                   -- Today's e-mail address, on every version
    person.birthdate,                                    -- Date of birth
    person.dt_of_death                                   -- Date of death
from employee
left join dw.person_history as person on person.stage_source = employee.stage_source and person.emplid = employee.emplid
