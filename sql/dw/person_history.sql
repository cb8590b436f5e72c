/*
kind = "table"
description = """
One row per person and day on which their primary name, personal details or home address changes, from their first
primary name on. Employees and students share it."""
key = ["stage_source", "emplid", "effdt"]
slice = ["stage_source", "emplid"]
*/
with primary_name as (
    select stage_source, emplid, effdt, name, first_name, last_name from ps.ps_names where name_type = 'PRI'
),

home as (
    select stage_source, emplid, effdt, eff_status, city, state, country
    from ps.ps_addresses
    where address_type = 'HOME'
),

email as (
    select stage_source, emplid, email_addr
    from ps.ps_email_addresses
    where email_addr <> ' '
    qualify row_number() over (
        partition by stage_source, emplid order by case when pref_email_flag = 'Y' then 0 else 1 end, e_addr_type
    ) = 1
),

dated_row as (
    select stage_source, emplid, effdt from primary_name
    union all
    select stage_source, emplid, effdt from home
    union all
    select stage_source, emplid, effdt from ps.ps_pers_data_effdt
),

turning_day as (
    select distinct stage_source, emplid, effdt from dated_row
)

select
    turning_day.stage_source,                              -- Source that the row came from
    turning_day.emplid,                                    -- Person's ID
    turning_day.effdt,                                     -- First day on which the row is in force
    blank_to_null(primary_name.name) as name,              -- Full name, last name first
    blank_to_null(primary_name.first_name) as first_name,  -- First name
    blank_to_null(primary_name.last_name) as last_name,    -- Last name
    blank_to_null(details.sex) as sex,                     -- F, M, X or U (unknown)
    blank_to_null(details.highest_educ_lvl) as highest_educ_lvl,  -- Highest level of education
    case when home.eff_status = 'A' then blank_to_null(home.city) end as city,  -- Home city
    case when home.eff_status = 'A' then blank_to_null(home.state) end as state,  -- Home state or province
    case when home.eff_status = 'A' then blank_to_null(home.country) end as country,  -- Home country
    email.email_addr,                                      -- Today's e-mail address, the preferred one first
    person.birthdate,                                      -- Date of birth
    person.dt_of_death                                     -- Date of death
from turning_day
asof join primary_name
    on primary_name.stage_source = turning_day.stage_source
    and primary_name.emplid = turning_day.emplid
    and turning_day.effdt >= primary_name.effdt
asof left join ps.ps_pers_data_effdt as details
    on details.stage_source = turning_day.stage_source
    and details.emplid = turning_day.emplid
    and turning_day.effdt >= details.effdt
asof left join home
    on home.stage_source = turning_day.stage_source
    and home.emplid = turning_day.emplid
    and turning_day.effdt >= home.effdt
left join email on email.stage_source = turning_day.stage_source and email.emplid = turning_day.emplid
left join ps.ps_person as person on person.stage_source = turning_day.stage_source and person.emplid = turning_day.emplid
