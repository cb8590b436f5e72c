/*
kind = "stage"
description = "One row per PS_STDNT_ENRL row of a student who only audits the class."
source = "campus"
key = ["emplid", "acad_career", "institution", "strm", "class_nbr"]
max_deletes = 1  # there may be no auditors left; ps.ps_stdnt_enrl guards the same source table

[types]
class_nbr = "integer"
*/
select
    emplid,       -- Person's ID
    acad_career,  -- Career, such as UGRD or GRAD
    institution,  -- Institution
    strm,         -- Term code; each site has its own scheme
    class_nbr     -- Class number, unique within a term
from ps_stdnt_enrl
where audit_grade_basis = 'Y'
