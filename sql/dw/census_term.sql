/*
kind = "table"
description = """
One row per term and career whose census date has come. The census reads this, and not current_date, so it is
recomputed for the date once a term and not once a day."""
key = ["stage_source", "institution", "acad_career", "strm"]
*/
select
    term.stage_source,   -- Source that the row came from
    term.institution,    -- Institution
    term.acad_career,    -- Career, such as UGRD or GRAD
    term.strm,           -- Term code; each site has its own scheme
    term.term_begin_dt,  -- First day of the term
    sess.census_dt,      -- Census date of the term's own session
    case
        when make_date(year(term.term_begin_dt), 10, 15) between term.term_begin_dt and term.term_end_dt
        then cast(year(term.term_begin_dt) as integer)
    end as fall_year     -- Year in which the term begins, if it holds that year's 15 October
from ps.ps_term_tbl as term
inner join ps.ps_session_tbl as sess
    on sess.stage_source = term.stage_source
    and sess.institution = term.institution
    and sess.acad_career = term.acad_career
    and sess.strm = term.strm
where sess.session_code = sess.term_session_code and sess.census_dt <= current_date
