/*
kind = "stage"
description = "One row per institution, career and term."
source = "campus"
key = ["institution", "acad_career", "strm"]

[types]
term_begin_dt = "date"
term_end_dt = "date"
*/
select
    institution,    -- Institution
    acad_career,    -- Career, such as UGRD or GRAD
    strm,           -- Term code; each site has its own scheme
    descr,          -- Name
    descrshort,     -- Short name
    term_begin_dt,  -- First day of the term
    term_end_dt,    -- Last day of the term
    acad_year,      -- Academic year, as text
    term_category   -- Kind of term, such as regular or summer
from ps_term_tbl
