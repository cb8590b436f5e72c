/*
kind = "dimension"
description = "One row per version of an action and reason. Each action is also a member with no reason."
key = ["stage_source", "action", "action_reason"]
effective = "effdt"
slice = ["stage_source", "action"]
*/
with dated_row as (
    select stage_source, action, action_reason, effdt from ps.ps_actn_reason_tbl

    union all

    select stage_source, action, ' ', effdt from ps.ps_action_tbl

    union all

    -- Renaming an action opens a version of each of its reasons.
    select reason.stage_source, reason.action, reason.action_reason, renamed.effdt
    from ps.ps_actn_reason_tbl as reason
    inner join ps.ps_action_tbl as renamed
        on renamed.stage_source = reason.stage_source
        and renamed.action = reason.action
        and renamed.effdt > reason.effdt
),

turning_day as (
    select distinct stage_source, action, action_reason, effdt from dated_row
)

select
    turning_day.stage_source,                                   -- Source that the row came from
    turning_day.action,                                         -- Personnel action, such as HIR, XFR or TER
    blank_to_null(turning_day.action_reason) as action_reason,  -- Reason, which has meaning only with its action
    turning_day.effdt,                                          -- First day on which the row is in force
    blank_to_null(actions.action_descr) as action_descr,        -- Name of the action
    blank_to_null(reason.descr) as descr,                       -- Name of the reason
    blank_to_null(reason.eff_status) as eff_status              -- A active, I inactive
from turning_day
asof left join ps.ps_action_tbl as actions
    on actions.stage_source = turning_day.stage_source
    and actions.action = turning_day.action
    and turning_day.effdt >= actions.effdt
asof left join ps.ps_actn_reason_tbl as reason
    on reason.stage_source = turning_day.stage_source
    and reason.action = turning_day.action
    and reason.action_reason = turning_day.action_reason
    and turning_day.effdt >= reason.effdt
