/*
kind = "view"
description = """
One row per fall, career, load, residency, race or ethnicity, and sex: an input to the IPEDS Fall Enrollment survey."""
*/
select
    stage_source,                          -- Source that the row came from
    institution,                           -- Institution
    fall_year,                             -- Year of the fall term
    acad_career,                           -- Career, such as UGRD or GRAD
    full_time_ind,                         -- 1 full time, 0 part time
    residency,                             -- Residency; each site has its own codes
    race_ethnicity,                        -- Category, as IPEDS has them
    sex,                                   -- F, M, X or U (unknown)
    cast(count(*) as integer) as students  -- Students on the census date, each in one career
from acad.fact_census
where fall_year is not null and headcount = 1
group by stage_source, institution, fall_year, acad_career, full_time_ind, residency, race_ethnicity, sex
