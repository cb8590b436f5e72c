/*
kind = "stage"
description = "One row per class section."
source = "campus"
key = ["crse_id", "crse_offer_nbr", "strm", "session_code", "class_section"]
year = "start_dt"

[types]
crse_offer_nbr = "integer"
class_nbr = "integer"
enrl_cap = "integer"
start_dt = "date"
end_dt = "date"
*/
select
    crse_id,           -- Course
    crse_offer_nbr,    -- Offering of the course
    strm,              -- Term code; each site has its own scheme
    session_code,      -- Session within the term
    class_section,     -- Section
    class_nbr,         -- Class number, unique within a term
    subject,           -- Subject
    catalog_nbr,       -- Catalogue number
    descr,             -- Name
    ssr_component,     -- Component, such as lecture or laboratory
    class_stat,        -- A active, S stopped, T tentative, X cancelled
    acad_group,        -- School or college
    acad_org,          -- Academic department
    campus,            -- Campus
    instruction_mode,  -- How the class is taught
    enrl_cap,          -- Seats
    start_dt,          -- First day of the class
    end_dt             -- Last day of the class
from ps_class_tbl
