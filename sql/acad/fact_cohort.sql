/*
kind = "fact"
description = """
One row per first-time, degree-seeking undergraduate and institution, in the fall in which they entered: whether they
came back, and whether they graduated. A flag is NULL until it can be known, so its average is the rate."""
key = ["stage_source", "emplid", "institution"]
slice = ["stage_source", "emplid"]
storage = "page"
# No `year`: what becomes of an entrant lies in later years, and a run of those must record it.

[vars]
undergraduate_careers = ["UGRD"]
first_time_admit_types = ["FYR"]
sub_bachelor_degrees = ["CERT", "AA", "AS"]  # these are not graduation

[lookups]
term_key = { dimension = "acad.dim_term", on = ["stage_source", "institution", "acad_career", "strm"] }
student_key = { dimension = "acad.dim_student", on = ["stage_source", "emplid"], at = "term_begin_dt" }
program_key = { dimension = "acad.dim_program", on = ["stage_source", "institution", "acad_prog"], at = "term_begin_dt" }
*/
-- Those who start in the summer belong to the fall that follows.
with admission as (
    select distinct
        admitted.stage_source, admitted.emplid, admitted.acad_career, admitted.institution,
        year(term.term_begin_dt) as fall_year
    from ps.ps_acad_prog_appl as admitted
    inner join ps.ps_adm_appl_data as applied
        on applied.stage_source = admitted.stage_source and applied.emplid = admitted.emplid
        and applied.acad_career = admitted.acad_career and applied.adm_appl_nbr = blank_to_null(admitted.adm_appl_nbr)
    inner join ps.ps_term_tbl as term
        on term.stage_source = admitted.stage_source and term.institution = admitted.institution
        and term.acad_career = admitted.acad_career and term.strm = admitted.admit_term
    where admitted.acad_career in ($undergraduate_careers)
        and applied.admit_type in ($first_time_admit_types)
        and term.term_begin_dt
            between make_date(year(term.term_begin_dt), 5, 1) and make_date(year(term.term_begin_dt), 10, 15)
),

entrant as (
    select
        census.stage_source, census.emplid, census.institution, census.acad_career, census.strm, census.fall_year,
        census.term_begin_dt, census.acad_prog, census.full_time_ind, census.residency,
        census.sex, census.race_ethnicity
    from acad.fact_census as census
    inner join admission
        on admission.stage_source = census.stage_source and admission.emplid = census.emplid
        and admission.acad_career = census.acad_career and admission.institution = census.institution
        and admission.fall_year = census.fall_year
    qualify row_number() over (
        partition by census.stage_source, census.emplid, census.institution
        order by census.census_dt, census.acad_career, census.strm
    ) = 1
),

attended as (
    select distinct stage_source, emplid, institution, fall_year from acad.fact_census
),

graduate as (
    select stage_source, emplid, institution, min(degr_confer_dt) as graduated_dt
    from acad.fact_degree
    where acad_career in ($undergraduate_careers) and (degree in ($sub_bachelor_degrees)) is not true
    group by stage_source, emplid, institution
)

select
    entrant.stage_source,              -- Source that the row came from
    entrant.emplid,                    -- Person's ID
    entrant.institution,               -- Institution
    entrant.fall_year as cohort_year,  -- Year of the first fall
    entrant.acad_career,               -- Career in that fall
    entrant.strm,                      -- Code of that term
    entrant.term_begin_dt,             -- First day of that term
    entrant.acad_prog,                 -- Main programme in that term
    entrant.full_time_ind,             -- 1 if full time at its census
    entrant.residency,                 -- Residency in that term; each site has its own codes
    entrant.sex,                       -- Today's: F, M, X or U (unknown)
    entrant.race_ethnicity,            -- Today's category, as IPEDS has them
    graduate.graduated_dt,             -- Day of the first bachelor's degree
    case when next_fall.fall_year is not null then one_if(
        returned.emplid is not null or graduate.graduated_dt <= make_date(entrant.fall_year + 1, 8, 31)
    ) end as retained_ind,             -- 1 if counted in the next fall, or graduated by then
    case when own_fall.past_4_ind = 1 then one_if(
        graduate.graduated_dt <= make_date(entrant.fall_year + 4, 8, 31)
    ) end as graduated_4_ind,          -- 1 if graduated by 31 August four years on
    case when own_fall.past_6_ind = 1 then one_if(
        graduate.graduated_dt <= make_date(entrant.fall_year + 6, 8, 31)
    ) end as graduated_6_ind           -- 1 if graduated by 31 August six years on
from entrant
left join dw.census_fall as own_fall
    on own_fall.stage_source = entrant.stage_source and own_fall.institution = entrant.institution
    and own_fall.acad_career = entrant.acad_career and own_fall.fall_year = entrant.fall_year
left join dw.census_fall as next_fall
    on next_fall.stage_source = entrant.stage_source and next_fall.institution = entrant.institution
    and next_fall.acad_career = entrant.acad_career and next_fall.fall_year = entrant.fall_year + 1
left join attended as returned
    on returned.stage_source = entrant.stage_source and returned.emplid = entrant.emplid
    and returned.institution = entrant.institution and returned.fall_year = entrant.fall_year + 1
left join graduate
    on graduate.stage_source = entrant.stage_source and graduate.emplid = entrant.emplid
    and graduate.institution = entrant.institution
