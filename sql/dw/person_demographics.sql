/*
kind = "table"
description = """
One row per person of whom anything is recorded here, with today's sex and the one category of race and ethnicity
under which IPEDS counts them. Anyone else is U and unknown."""
key = ["stage_source", "emplid"]
slice = ["stage_source", "emplid"]

[vars]
nonresident_statuses = ["4"]  # the site's CITIZENSHIP_STATUS codes for someone in the USA on a visa
*/
with code as (
    select stage_source, setid, ethnic_grp_cd, ethnic_group
    from ps.ps_ethnic_grp_tbl
    qualify row_number() over (partition by stage_source, setid, ethnic_grp_cd order by effdt desc) = 1
),

-- Groups are counted and not codes: Chinese and Korean are one race.
answer as (
    select
        reported.stage_source, reported.emplid, null as sex, 0 as nonresident_ind,
        one_if(code.ethnic_group = '3') as hispanic_ind,
        case code.ethnic_group
            when '1' then 'white'
            when '2' then 'black'
            when '4' then 'asian'
            when '5' then 'american_indian'
            when '7' then 'pacific_islander'
        end as race
    from ps.ps_divers_ethnic as reported
    inner join code
        on code.stage_source = reported.stage_source
        and code.setid = reported.setid
        and code.ethnic_grp_cd = reported.ethnic_grp_cd
    where reported.reg_region = 'USA'

    union all

    select stage_source, emplid, null, 1, 0, null
    from ps.ps_citizenship
    where country = 'USA' and blank_to_null(dependent_id) is null and citizenship_status in ($nonresident_statuses)

    union all

    select stage_source, emplid, blank_to_null(sex), 0, 0, null
    from ps.ps_pers_data_effdt
    qualify row_number() over (partition by stage_source, emplid order by effdt desc) = 1
)

select
    stage_source,                    -- Source that the row came from
    emplid,                          -- Person's ID
    coalesce(max(sex), 'U') as sex,  -- F, M, X or U (unknown), from the latest row
    case
        when max(nonresident_ind) = 1 then 'nonresident'
        when max(hispanic_ind) = 1 then 'hispanic'
        when min(race) <> max(race) then 'two_or_more'
        else coalesce(min(race), 'unknown')
    end as race_ethnicity            -- nonresident, hispanic, two_or_more, one race, or unknown
from answer
group by stage_source, emplid
