/*
kind = "stage"
description = "One row per student, career, term of admission and application that a PS_ACAD_PROG row names."
source = "campus"
key = ["emplid", "acad_career", "institution", "admit_term", "adm_appl_nbr"]
max_deletes = 1  # a correction is a delete here; ps.ps_acad_prog guards the same source table
*/
select distinct
    emplid,       -- Person's ID
    acad_career,  -- Career, such as UGRD or GRAD
    institution,  -- Institution
    admit_term,   -- Term of admission
    adm_appl_nbr  -- Application number; blank if there was none
from ps_acad_prog
