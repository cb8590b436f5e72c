/*
kind = "dimension"
description = "One row per version of a student's standing in a programme, with the first of its plans."
key = ["stage_source", "emplid", "acad_career", "stdnt_car_nbr"]
effective = "effdt"
slice = ["stage_source", "emplid"]
*/
with program as (
    select
        stage_source, emplid, acad_career, stdnt_car_nbr, effdt, effseq,
        institution, acad_prog, prog_status, admit_term, completion_term
    from ps.ps_acad_prog
    qualify row_number() over (
        partition by stage_source, emplid, acad_career, stdnt_car_nbr, effdt order by effseq desc
    ) = 1
),

first_plan as (
    select stage_source, emplid, acad_career, stdnt_car_nbr, effdt, effseq, acad_plan
    from ps.ps_acad_plan
    qualify row_number() over (
        partition by stage_source, emplid, acad_career, stdnt_car_nbr, effdt, effseq order by plan_sequence, acad_plan
    ) = 1
)

select
    program.stage_source,                                       -- Source that the row came from
    program.emplid,                                             -- Person's ID
    program.acad_career,                                        -- Career, such as UGRD or GRAD
    program.stdnt_car_nbr,                                      -- Number of the student's programme within the career
    program.effdt,                                              -- First day on which the row is in force
    blank_to_null(program.institution) as institution,          -- Institution
    blank_to_null(program.acad_prog) as acad_prog,              -- Programme
    blank_to_null(program.prog_status) as prog_status,          -- AC active, CM completed, DC discontinued, and others
    blank_to_null(program.admit_term) as admit_term,            -- Term of admission
    blank_to_null(program.completion_term) as completion_term,  -- Term of completion
    first_plan.acad_plan                                        -- Plan with the lowest sequence, usually the major
from program
left join first_plan
    on first_plan.stage_source = program.stage_source
    and first_plan.emplid = program.emplid
    and first_plan.acad_career = program.acad_career
    and first_plan.stdnt_car_nbr = program.stdnt_car_nbr
    and first_plan.effdt = program.effdt
    and first_plan.effseq = program.effseq
