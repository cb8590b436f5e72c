/*
kind = "stage"
description = "One row per employment instance, which holds one or more assignments."
source = "hcm"
key = ["emplid", "org_instance_ern"]

[types]
org_instance_ern = "integer"
orig_hire_dt = "date"
*/
select
    emplid,            -- Person's ID
    org_instance_ern,  -- Number of the person's employment instance
    orig_hire_dt       -- First hire date of the employment instance
from ps_per_org_inst
