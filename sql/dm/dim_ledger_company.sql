/*
kind = "dimension"
description = "One row per company in IFS."
key = ["stage_source", "company"]
slice = ["stage_source", "company"]
*/
select
    stage_source,     -- Source that the row came from
    code as company,  -- Legal entity
    name              -- Name
from ifs.dim_company_bi
