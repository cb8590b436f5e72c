/*
kind = "table"
description = "One row per position and day on which it changes hands or falls vacant."
key = ["stage_source", "position_nbr", "effdt"]
slice = ["stage_source", "position_nbr"]
*/
with tenure as (
    select stage_source, position_nbr, emplid, effdt, effective_to
    from dw.w_psft_wevt_job_ps
    where last_of_day_ind = 1 and hr_status = 'A' and position_nbr is not null
),

boundary as (
    select stage_source, position_nbr, effdt from tenure
    union all
    select stage_source, position_nbr, effective_to from tenure where effective_to < date '9999-12-31'
),

turning_day as (
    select distinct stage_source, position_nbr, effdt from boundary
),

holder as (
    select turning_day.stage_source, turning_day.position_nbr, turning_day.effdt, min(tenure.emplid) as holder_emplid
    from turning_day
    left join tenure
        on tenure.stage_source = turning_day.stage_source
        and tenure.position_nbr = turning_day.position_nbr
        and tenure.effdt <= turning_day.effdt
        and tenure.effective_to > turning_day.effdt
    group by turning_day.stage_source, turning_day.position_nbr, turning_day.effdt
)

select
    stage_source,  -- Source that the row came from
    position_nbr,  -- Position
    effdt,         -- First day on which the row is in force
    holder_emplid  -- Active holder: the lowest ID if there are several, NULL if there is none
from holder
qualify holder_emplid is distinct from lag(holder_emplid) over (partition by stage_source, position_nbr order by effdt)
