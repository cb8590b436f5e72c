/*
kind = "fact"
description = "One row per student, career and term in which they had a class on the census date."
key = ["stage_source", "emplid", "acad_career", "institution", "strm"]
year = "term_begin_dt"
slice = ["stage_source", "emplid"]
storage = "page"

[vars]
undergraduate_careers = ["UGRD"]
undergraduate_units = 12  # the least for full time
graduate_units = 9        # likewise, in every other career

[lookups]
term_key = { dimension = "acad.dim_term", on = ["stage_source", "institution", "acad_career", "strm"] }
student_key = { dimension = "acad.dim_student", on = ["stage_source", "emplid"], at = "term_begin_dt" }
program_key = { dimension = "acad.dim_program", on = ["stage_source", "institution", "acad_prog"], at = "term_begin_dt" }

[checks.terms_have_a_census_date]
description = "A term that has begun and has enrolments needs a census date on its own session, or no one is counted."
sql = """
select term.stage_source, term.institution, term.acad_career, term.strm
from ps.ps_term_tbl as term
left join ps.ps_session_tbl as sess
    on sess.stage_source = term.stage_source and sess.institution = term.institution
    and sess.acad_career = term.acad_career and sess.strm = term.strm
    and sess.session_code = sess.term_session_code
where term.term_begin_dt <= current_date and sess.census_dt is null and exists (
    select 1 from ps.ps_stdnt_enrl as enrl
    where enrl.stage_source = term.stage_source and enrl.institution = term.institution
        and enrl.acad_career = term.acad_career and enrl.strm = term.strm
)
"""
*/
with counted as (
    select
        enrl.stage_source, enrl.emplid, enrl.acad_career, enrl.institution, enrl.strm,
        term.term_begin_dt, term.census_dt, term.fall_year,
        cast(sum(enrl.unt_taken) as decimal(12, 3)) as units
    from ps.ps_stdnt_enrl as enrl
    inner join dw.census_term as term
        on term.stage_source = enrl.stage_source and term.institution = enrl.institution
        and term.acad_career = enrl.acad_career and term.strm = enrl.strm
    left join ps.ps_stdnt_enrl_audit as audited
        on audited.stage_source = enrl.stage_source and audited.emplid = enrl.emplid
        and audited.acad_career = enrl.acad_career and audited.institution = enrl.institution
        and audited.strm = enrl.strm and audited.class_nbr = enrl.class_nbr
    where audited.emplid is null
        and (enrl.enrl_add_dt is null or enrl.enrl_add_dt <= term.census_dt)
        and (enrl.enrl_drop_dt is null or enrl.enrl_drop_dt > term.census_dt)
        and (
            enrl.stdnt_enrl_status = 'E'
            -- DRWL is a drop from the wait list: that student never had a seat.
            or (
                enrl.stdnt_enrl_status = 'D' and enrl.enrl_drop_dt is not null
                and enrl.enrl_status_reason is distinct from 'DRWL'
            )
        )
    group by
        enrl.stage_source, enrl.emplid, enrl.acad_career, enrl.institution, enrl.strm,
        term.term_begin_dt, term.census_dt, term.fall_year
)

select
    counted.stage_source,                                 -- Source that the row came from
    counted.emplid,                                       -- Person's ID
    counted.acad_career,                                  -- Career, such as UGRD or GRAD
    counted.institution,                                  -- Institution
    counted.strm,                                         -- Term code; each site has its own scheme
    counted.term_begin_dt,                                -- First day of the term
    counted.census_dt,                                    -- Day on which students are counted
    counted.fall_year,                                    -- Year of a fall term; NULL in the others
    blank_to_null(car.acad_prog_primary) as acad_prog,    -- Student's main programme in the term
    blank_to_null(car.acad_level_bot) as acad_level_bot,  -- Level of study at the start of the term
    blank_to_null(decided.residency) as residency,        -- Residency in that term; each site has its own codes
    coalesce(person.sex, 'U') as sex,                     -- Today's: F, M, X or U (unknown)
    coalesce(person.race_ethnicity, 'unknown') as race_ethnicity,  -- Today's category, as IPEDS has them
    counted.units,                                        -- Units of the classes that count
    one_if(counted.units >= case
        when counted.acad_career in ($undergraduate_careers) then $undergraduate_units else $graduate_units
    end) as full_time_ind,                                -- 1 with enough units for the career
    one_if(row_number() over (
        partition by counted.stage_source, counted.emplid, counted.institution, counted.strm
        order by counted.units desc, counted.acad_career
    ) = 1) as headcount                                   -- 1 on one career per person and term, most units first
from counted
inner join ps.ps_stdnt_car_term as car
    on car.stage_source = counted.stage_source and car.emplid = counted.emplid
    and car.acad_career = counted.acad_career and car.institution = counted.institution and car.strm = counted.strm
asof left join ps.ps_residency_off as decided
    on decided.stage_source = counted.stage_source and decided.emplid = counted.emplid
    and decided.acad_career = counted.acad_career and decided.institution = counted.institution
    and counted.strm >= decided.effective_term
left join dw.person_demographics as person
    on person.stage_source = counted.stage_source and person.emplid = counted.emplid
