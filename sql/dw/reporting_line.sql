/*
kind = "table"
description = """
One row per assignment that reports to a position, and day on which the workforce facts ask who holds that position.
It carries a change of holder to just the people beneath it."""
key = ["stage_source", "emplid", "empl_rcd", "as_of_dt"]
slice = ["stage_source", "reports_to"]
*/
with job as (
    select stage_source, reports_to, emplid, empl_rcd, effdt, effseq, effective_to, hr_status
    from dw.w_psft_wevt_job_ps
    where last_of_day_ind = 1 and supervisor_id is null and reports_to is not null
),

asked as (
    select stage_source, reports_to, emplid, empl_rcd, effdt, effseq, effdt as as_of_dt, 0 as handover_ind
    from job

    union all

    select job.stage_source, job.reports_to, job.emplid, job.empl_rcd, job.effdt, job.effseq, handover.effdt, 1
    from job
    inner join dw.position_holder as handover
        on handover.stage_source = job.stage_source
        and handover.position_nbr = job.reports_to
        and handover.effdt > job.effdt
        and handover.effdt < job.effective_to
    where job.hr_status = 'A'

    union all

    -- A leaver gets no more events, but is still stated at the end of that month.
    select stage_source, reports_to, emplid, empl_rcd, effdt, effseq, last_day(effdt), 0
    from job
    where hr_status is distinct from 'A' and last_day(effdt) > effdt and last_day(effdt) < effective_to
)

select
    asked.stage_source,                        -- Source that the row came from
    asked.emplid,                              -- Person's ID
    asked.empl_rcd,                            -- Number of the person's assignment
    asked.as_of_dt,                            -- Day of a job row or of a handover, or the end of a leaver's month
    asked.handover_ind,                        -- 1 if the supervisor changed that day with no job row
    asked.effdt as job_effdt,                  -- Date of the job row in force
    asked.effseq as job_effseq,                -- Sequence of the job row in force
    asked.reports_to,                          -- Supervisor's position
    holder.holder_emplid as supervisor_emplid  -- Holder of that position on the day; NULL if vacant
from asked
asof left join dw.position_holder as holder
    on holder.stage_source = asked.stage_source
    and holder.position_nbr = asked.reports_to
    and asked.as_of_dt >= holder.effdt
