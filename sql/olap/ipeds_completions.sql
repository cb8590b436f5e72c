/*
kind = "view"
description = """
One row per award year, degree, first or second major, field, race or ethnicity, and sex: an input to the IPEDS
Completions survey. To count each award once, keep major_nbr 1."""
*/
with major as (
    select stage_source, institution, award_year, degree, 1 as major_nbr, cip_code, race_ethnicity, sex
    from acad.fact_degree

    union all

    select stage_source, institution, award_year, degree, 2, second_cip_code, race_ethnicity, sex
    from acad.fact_degree
    where second_cip_code is not null
)

select
    stage_source,                        -- Source that the row came from
    institution,                         -- Institution
    award_year,                          -- July to June, named for the year in which it ends
    degree,                              -- Degree, such as BS
    major_nbr,                           -- 1 first major, 2 second
    cip_code,                            -- Its code in the Classification of Instructional Programs
    race_ethnicity,                      -- Category, as IPEDS has them
    sex,                                 -- F, M, X or U (unknown)
    cast(count(*) as integer) as awards  -- Degrees and certificates
from major
group by stage_source, institution, award_year, degree, major_nbr, cip_code, race_ethnicity, sex
