/*
kind = "dimension"
description = "One row per institution, career and term. A term's dates can differ between careers."
key = ["stage_source", "institution", "acad_career", "strm"]
slice = ["stage_source", "institution", "acad_career", "strm"]
*/
select
    stage_source,                                -- Source that the row came from
    institution,                                 -- Institution
    acad_career,                                 -- Career, such as UGRD or GRAD
    strm,                                        -- Term code; each site has its own scheme
    nullif(descr, ' ') as descr,                 -- Name
    nullif(descrshort, ' ') as descrshort,       -- Short name
    term_begin_dt,                               -- First day of the term
    term_end_dt,                                 -- Last day of the term
    nullif(acad_year, ' ') as acad_year,         -- Academic year, as text
    nullif(term_category, ' ') as term_category  -- Kind of term, such as regular or summer
from ps.ps_term_tbl
