/*
kind = "stage"
description = """
One row per student and class. No date of its own gives the term's year, so the term is joined at the source."""
source = "campus"
key = ["emplid", "acad_career", "institution", "strm", "class_nbr"]
changed_at = "last_upd_dt_stmp"
year = "term_begin_dt"

[types]
class_nbr = "integer"
enrl_add_dt = "date"
enrl_drop_dt = "date"
term_begin_dt = "date"
*/
select
    enrl.emplid,              -- Person's ID
    enrl.acad_career,         -- Career, such as UGRD or GRAD
    enrl.institution,         -- Institution
    enrl.strm,                -- Term code; each site has its own scheme
    enrl.class_nbr,           -- Class number, unique within a term
    enrl.stdnt_enrl_status,   -- E enrolled, D dropped, W waiting
    enrl.enrl_status_reason,  -- Reason for the status
    enrl.enrl_add_dt,         -- Day on which the class was added
    enrl.enrl_drop_dt,        -- Day on which the class was dropped
    enrl.unt_taken,           -- Units taken; also filled on dropped and waiting rows
    enrl.unt_earned,          -- Units earned
    enrl.crse_grade_off,      -- Official grade
    enrl.grade_points,        -- Grade points
    enrl.last_upd_dt_stmp,    -- Day on which the application last saved the row
    term.term_begin_dt        -- First day of the term
from ps_stdnt_enrl as enrl
left join ps_term_tbl as term
    on term.institution = enrl.institution
    and term.acad_career = enrl.acad_career
    and term.strm = enrl.strm
