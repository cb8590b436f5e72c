/*
kind = "stage"
description = """
One row per person known to the registrar, with their FERPA hold. It is never optional: without it no feed could
tell whom to leave out."""
source = "campus"
key = ["emplid"]
*/
select
    emplid,  -- Person's ID
    ferpa    -- Y if the student has barred the release of directory information
from ps_person_sa
