/*
kind = "stage"
description = "One row per project, at sites that have the view."
source = "ifs"
key = ["code"]
optional = true
*/
select
    code,   -- Project
    name,   -- Name
    status  -- Status
from dim_project_bi
