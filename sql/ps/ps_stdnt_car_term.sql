/*
kind = "stage"
description = "One row per student, career and term in which the student may enrol."
source = "campus"
key = ["emplid", "acad_career", "institution", "strm"]
year = "term_begin_dt"

[types]
term_begin_dt = "date"
*/
select
    car.emplid,             -- Person's ID
    car.acad_career,        -- Career, such as UGRD or GRAD
    car.institution,        -- Institution
    car.strm,               -- Term code; each site has its own scheme
    car.acad_prog_primary,  -- Student's main programme in the term
    car.academic_load,      -- Full-time or part-time load
    car.acad_level_bot,     -- Level of study at the start of the term
    term.term_begin_dt      -- First day of the term
from ps_stdnt_car_term as car
left join ps_term_tbl as term
    on term.institution = car.institution
    and term.acad_career = car.acad_career
    and term.strm = car.strm
