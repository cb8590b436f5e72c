/*
kind = "stage"
description = """
One row per company and value of code part B. A conditional load: values that were closed before first_year are left
at the source."""
source = "ifs"
key = ["company", "code"]
where = "valid_until is null or extract(year from valid_until) >= $first_year"
optional = true  # the view exists only where an administrator has generated it

[types]
valid_from = "timestamp"
valid_until = "timestamp"
*/
select
    company,      -- Legal entity
    code,         -- Value of code part B
    description,  -- Name
    valid_from,   -- First day of use
    valid_until   -- Last day of use
from dim_code_b_bi
