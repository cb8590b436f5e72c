/*
kind = "stage"
description = "One row per assignment."
source = "hcm"
key = ["emplid", "empl_rcd"]

[types]
empl_rcd = "integer"
org_instance_ern = "integer"
service_dt = "date"
*/
select
    emplid,            -- Person's ID
    empl_rcd,          -- Number of the person's assignment
    org_instance_ern,  -- Number of the person's employment instance
    service_dt         -- Day from which the assignment's service counts
from ps_per_org_asgn
