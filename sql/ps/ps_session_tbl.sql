/*
kind = "stage"
description = "One row per session of a term. The term is joined at the source, to tell which session is its own."
source = "campus"
key = ["institution", "acad_career", "strm", "session_code"]
optional = true

[types]
census_dt = "date"
*/
select
    sess.institution,                       -- Institution
    sess.acad_career,                       -- Career, such as UGRD or GRAD
    sess.strm,                              -- Term code; each site has its own scheme
    sess.session_code,                      -- Session within the term
    sess.census_dt,                         -- Day on which the session's students are counted
    term.session_code as term_session_code  -- The term's own session
from ps_session_tbl as sess
left join ps_term_tbl as term
    on term.institution = sess.institution
    and term.acad_career = sess.acad_career
    and term.strm = sess.strm
