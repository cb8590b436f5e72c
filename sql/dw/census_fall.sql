/*
kind = "table"
description = """
One row per career and fall in which anyone was counted, and whether its entrants' years to graduate are up. It
changes twice a year, so on other nights the cohorts are recomputed only for the people who changed."""
key = ["stage_source", "institution", "acad_career", "fall_year"]
slice = ["stage_source", "institution", "acad_career", "fall_year"]
*/
with fall as (
    select distinct stage_source, institution, acad_career, fall_year
    from acad.fact_census
    where fall_year is not null
),

this_month as (
    select max(month_end_dt) as ends from dw.reporting_month
)

select
    fall.stage_source,  -- Source that the row came from
    fall.institution,   -- Institution
    fall.acad_career,   -- Career, such as UGRD or GRAD
    fall.fall_year,     -- Year of the fall term
    one_if(this_month.ends > make_date(fall.fall_year + 4, 8, 31)) as past_4_ind,  -- 1 after 31 August four years on
    one_if(this_month.ends > make_date(fall.fall_year + 6, 8, 31)) as past_6_ind  -- 1 after 31 August six years on
from fall
cross join this_month
