/*
kind = "view"
description = """
One row per entering fall, load, race or ethnicity, and sex: an input to the IPEDS retention and graduation rates.
A count is NULL until it can be known."""
*/
select
    stage_source,                                          -- Source that the row came from
    institution,                                           -- Institution
    cohort_year,                                           -- Year of the first fall
    full_time_ind,                                         -- 1 full time, 0 part time, in that fall
    race_ethnicity,                                        -- Category, as IPEDS has them
    sex,                                                   -- F, M, X or U (unknown)
    cast(count(*) as integer) as entrants,                 -- First-time, degree-seeking undergraduates
    cast(sum(retained_ind) as integer) as retained,        -- Those counted in the next fall, or graduated by then
    cast(sum(graduated_4_ind) as integer) as graduated_4,  -- Those who graduated within four years
    cast(sum(graduated_6_ind) as integer) as graduated_6   -- Those who graduated within six years
from acad.fact_cohort
group by stage_source, institution, cohort_year, full_time_ind, race_ethnicity, sex
