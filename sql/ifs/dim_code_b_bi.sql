/*
kind = "stage"
description = """
One row per company and value of code part B. A conditional load: only the companies in cost_center_companies are
read."""
source = "ifs"
key = ["company", "code"]
where = "'*' in ($cost_center_companies) or company in ($cost_center_companies)"
optional = true  # the view exists only where an administrator has generated it

[vars]
cost_center_companies = ["*"]  # "*" stands for all
*/
select
    company,     -- Legal entity
    code,        -- Value of code part B
    description  -- Name
from dim_code_b_bi
