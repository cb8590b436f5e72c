/*
kind = "stage"
description = "One row per company and project, at sites that have the view."
source = "ifs"
key = ["company", "code"]
optional = true
*/
select
    company,     -- Legal entity
    code,        -- Project
    description  -- Name
from dim_project_bi
