/*
kind = "stage"
description = "One row per student, career and term from which a decision on residency holds."
source = "campus"
key = ["emplid", "acad_career", "institution", "effective_term"]
optional = true
*/
select
    emplid,          -- Person's ID
    acad_career,     -- Career, such as UGRD or GRAD
    institution,     -- Institution
    effective_term,  -- First term for which the row holds
    residency        -- Residency; each site has its own codes
from ps_residency_off
