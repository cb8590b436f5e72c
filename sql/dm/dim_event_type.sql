/*
kind = "dimension"
description = "One row per source and type of workforce event. dm.w_wrkfc_evt_f maps actions and reasons to these."
key = ["stage_source", "event_type"]
slice = ["stage_source"]
*/
with sources as (
    select distinct stage_source from ps.ps_action_tbl
)

select
    sources.stage_source,  -- Source that the row came from
    types.event_type,      -- Code of the type
    types.event_group,     -- Hire, Termination, Move or Change
    types.descr            -- Name
from sources
cross join (
    values
        ('hire', 'Hire', 'New hire'),
        ('rehire', 'Hire', 'Rehire'),
        ('voluntary', 'Termination', 'Voluntary termination'),
        ('involuntary', 'Termination', 'Involuntary termination'),
        ('termination', 'Termination', 'Other termination'),
        ('promotion', 'Move', 'Promotion'),
        ('transfer', 'Move', 'Transfer'),
        ('status', 'Change', 'Leave, return or other change of status'),
        ('pay', 'Change', 'Change of pay'),
        ('supervisor', 'Change', 'Change of supervisor'),
        ('other', 'Change', 'Other change')
) as types (event_type, event_group, descr)
