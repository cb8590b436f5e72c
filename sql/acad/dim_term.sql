/*
kind = "dimension"
description = "One row per institution, career and term. A term's dates can differ between careers."
key = ["stage_source", "institution", "acad_career", "strm"]
slice = ["stage_source", "institution", "acad_career", "strm"]
*/
select
    stage_source,                                  -- Source that the row came from
    institution,                                   -- Institution
    acad_career,                                   -- Career, such as UGRD or GRAD
    strm,                                          -- Term code; each site has its own scheme
    blank_to_null(descr) as descr,                 -- Name
    blank_to_null(descrshort) as descrshort,       -- Short name
    term_begin_dt,                                 -- First day of the term
    term_end_dt,                                   -- Last day of the term
    blank_to_null(acad_year) as acad_year,         -- Academic year, as text
    blank_to_null(term_category) as term_category  -- Kind of term, such as regular or summer
from ps.ps_term_tbl
