/*
kind = "fact"
description = "One row per degree or certificate that stands awarded, with its first two majors."
key = ["stage_source", "emplid", "stdnt_degr"]
year = "degr_confer_dt"
slice = ["stage_source", "emplid"]
storage = "page"

[vars]
major_plan_types = ["MAJ", "CRT"]

[lookups]
student_key = { dimension = "acad.dim_student", on = ["stage_source", "emplid"], at = "degr_confer_dt" }
*/
-- As in a lookup, a plan's first row also serves for earlier dates.
with plan_version as (
    select
        stage_source, institution, acad_plan, descr, acad_plan_type, cip_code,
        case when row_number() over history = 1 then date '0001-01-01' else effdt end as effective_from,
        coalesce(lead(effdt) over history, date '9999-12-31') as effective_to
    from ps.ps_acad_plan_tbl
    window history as (partition by stage_source, institution, acad_plan order by effdt)
),

major as (
    select
        award.stage_source, award.emplid, award.stdnt_degr,
        studied.acad_plan, plan_version.descr, plan_version.cip_code,
        row_number() over (
            partition by award.stage_source, award.emplid, award.stdnt_degr
            order by studied.plan_sequence, studied.acad_plan
        ) as major_nbr
    from ps.ps_acad_degr as award
    inner join ps.ps_acad_degr_plan as studied
        on studied.stage_source = award.stage_source
        and studied.emplid = award.emplid
        and studied.stdnt_degr = award.stdnt_degr
    inner join plan_version
        on plan_version.stage_source = award.stage_source
        and plan_version.institution = award.institution
        and plan_version.acad_plan = studied.acad_plan
        and award.degr_confer_dt >= plan_version.effective_from and award.degr_confer_dt < plan_version.effective_to
    where studied.acad_degr_status = 'A' and plan_version.acad_plan_type in ($major_plan_types)
)

select
    award.stage_source,                                       -- Source that the row came from
    award.emplid,                                             -- Person's ID
    award.stdnt_degr,                                         -- Number of the person's degree, as text
    blank_to_null(award.institution) as institution,          -- Institution
    blank_to_null(award.acad_career) as acad_career,          -- Career, such as UGRD or GRAD
    blank_to_null(award.degree) as degree,                    -- Degree, such as BS
    award.degr_confer_dt,                                     -- Day on which it was conferred
    cast(
        year(award.degr_confer_dt) + one_if(month(award.degr_confer_dt) >= 7) as integer
    ) as award_year,                                          -- July to June, named for the year in which it ends
    first_major.acad_plan,                                    -- First major
    blank_to_null(first_major.descr) as acad_plan_descr,      -- Its name on that day
    blank_to_null(first_major.cip_code) as cip_code,          -- Its Classification of Instructional Programs code
    blank_to_null(second_major.cip_code) as second_cip_code,  -- That of the second major
    coalesce(person.sex, 'U') as sex,                         -- Today's: F, M, X or U (unknown)
    coalesce(person.race_ethnicity, 'unknown') as race_ethnicity  -- Today's category, as IPEDS has them
from ps.ps_acad_degr as award
left join major as first_major
    on first_major.stage_source = award.stage_source and first_major.emplid = award.emplid
    and first_major.stdnt_degr = award.stdnt_degr and first_major.major_nbr = 1
left join major as second_major
    on second_major.stage_source = award.stage_source and second_major.emplid = award.emplid
    and second_major.stdnt_degr = award.stdnt_degr and second_major.major_nbr = 2
left join dw.person_demographics as person on person.stage_source = award.stage_source and person.emplid = award.emplid
where award.acad_degr_status = 'A'
