/*
kind = "table"
description = """
One row per term, career and programme with anyone enrolled. Sum students within a term and career only."""
key = ["stage_source", "institution", "acad_career", "strm", "acad_prog"]
year = "term_begin_dt"
slice = ["stage_source", "strm", "acad_prog"]
*/
select
    stage_source,                                          -- Source that the row came from
    institution,                                           -- Institution
    acad_career,                                           -- Career, such as UGRD or GRAD
    strm,                                                  -- Term code; each site has its own scheme
    acad_prog,                                             -- Programme
    max(term_begin_dt) as term_begin_dt,                   -- First day of the term
    max(term_key) as term_key,                             -- Member of acad.dim_term
    max(program_key) as program_key,                       -- Version of acad.dim_program
    cast(count(distinct emplid) as integer) as students,   -- Students enrolled in at least one class
    cast(count(*) as integer) as enrollments,              -- Seats taken
    cast(sum(unt_taken) as decimal(18, 3)) as unt_taken,   -- Units taken
    cast(sum(unt_earned) as decimal(18, 3)) as unt_earned  -- Units earned
from acad.fact_enrollment
where enrolled_ind = 1
group by stage_source, institution, acad_career, strm, acad_prog
