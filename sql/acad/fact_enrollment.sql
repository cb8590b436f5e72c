/*
kind = "fact"
description = """
One row per student and class, whether enrolled, dropped or waiting, in the year in which the term begins."""
key = ["stage_source", "emplid", "acad_career", "institution", "strm", "class_nbr"]
year = "term_begin_dt"
slice = ["stage_source", "emplid", "strm"]
storage = "columnstore"

[lookups]
term_key = { dimension = "acad.dim_term", on = ["stage_source", "institution", "acad_career", "strm"] }
class_key = { dimension = "acad.dim_class", on = ["stage_source", "strm", "class_nbr"] }
student_key = { dimension = "acad.dim_student", on = ["stage_source", "emplid"], at = "term_begin_dt" }
program_key = { dimension = "acad.dim_program", on = ["stage_source", "institution", "acad_prog"], at = "term_begin_dt" }
*/
select
    enrl.stage_source,                                     -- Source that the row came from
    enrl.emplid,                                           -- Person's ID
    enrl.acad_career,                                      -- Career, such as UGRD or GRAD
    enrl.institution,                                      -- Institution
    enrl.strm,                                             -- Term code; each site has its own scheme
    enrl.class_nbr,                                        -- Class number, unique within a term
    enrl.term_begin_dt,                                    -- First day of the term
    blank_to_null(car.acad_prog_primary) as acad_prog,     -- Student's main programme in the term
    blank_to_null(car.academic_load) as academic_load,     -- Full-time or part-time load
    blank_to_null(car.acad_level_bot) as acad_level_bot,   -- Level of study at the start of the term
    blank_to_null(enrl.stdnt_enrl_status) as stdnt_enrl_status,  -- E enrolled, D dropped, W waiting
    blank_to_null(enrl.enrl_status_reason) as enrl_status_reason,  -- Reason for the status
    enrl.enrl_add_dt,                                      -- Day on which the class was added
    enrl.enrl_drop_dt,                                     -- Day on which the class was dropped
    blank_to_null(enrl.crse_grade_off) as crse_grade_off,  -- Official grade
    case when enrl.stdnt_enrl_status = 'E' then 1 else 0 end as enrolled_ind,  -- 1 if the status is E
    enrl.unt_taken,                                        -- Units taken; also filled on dropped and waiting rows
    enrl.unt_earned,                                       -- Units earned
    enrl.grade_points                                      -- Grade points
from ps.ps_stdnt_enrl as enrl
left join ps.ps_stdnt_car_term as car
    on car.stage_source = enrl.stage_source
    and car.emplid = enrl.emplid
    and car.acad_career = enrl.acad_career
    and car.institution = enrl.institution
    and car.strm = enrl.strm
