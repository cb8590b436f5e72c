/*
kind = "dimension"
description = "One row per company and value of code part B, which many sites use for the cost centre."
key = ["stage_source", "company", "code_b"]
slice = ["stage_source", "company", "code_b"]
*/
select
    stage_source,    -- Source that the row came from
    company,         -- Legal entity
    code as code_b,  -- Cost centre
    description      -- Name
from ifs.dim_code_b_bi
