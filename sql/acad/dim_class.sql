/*
kind = "dimension"
description = "One row per class section in a term."
key = ["stage_source", "strm", "class_nbr"]
slice = ["stage_source", "strm", "class_nbr"]

[checks.one_section_per_number]
description = "Sections share a class number, and enrolments are shown under the first. Renumber the others."
sql = """
select stage_source, strm, class_nbr, count(*) as sections
from ps.ps_class_tbl
group by stage_source, strm, class_nbr
having count(*) > 1
"""
*/
select
    stage_source,                                         -- Source that the row came from
    strm,                                                 -- Term code; each site has its own scheme
    class_nbr,                                            -- Class number, unique within a term
    crse_id,                                              -- Course
    crse_offer_nbr,                                       -- Offering of the course
    session_code,                                         -- Session within the term
    class_section,                                        -- Section
    blank_to_null(subject) as subject,                    -- Subject
    nullif(trim(catalog_nbr), '') as catalog_nbr,         -- Catalogue number, without its padding
    blank_to_null(descr) as descr,                        -- Title
    blank_to_null(ssr_component) as ssr_component,        -- Component, such as lecture or laboratory
    blank_to_null(class_stat) as class_stat,              -- A active, S stopped, T tentative, X cancelled
    blank_to_null(acad_group) as acad_group,              -- School or college
    blank_to_null(acad_org) as acad_org,                  -- Academic department
    blank_to_null(campus) as campus,                      -- Campus
    blank_to_null(instruction_mode) as instruction_mode,  -- How the class is taught
    enrl_cap,                                             -- Seats
    start_dt,                                             -- First day of the class
    end_dt                                                -- Last day of the class
from ps.ps_class_tbl
-- The class number is not the source's key, so nothing there keeps it unique.
qualify row_number() over (
    partition by stage_source, strm, class_nbr
    order by case when class_stat = 'X' then 1 else 0 end, crse_id, crse_offer_nbr, session_code, class_section
) = 1
