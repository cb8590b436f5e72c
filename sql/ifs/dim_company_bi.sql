/*
kind = "stage"
description = "One row per company."
source = "ifs"
key = ["code"]
*/
select
    code,  -- Company
    name   -- Name
from dim_company_bi
