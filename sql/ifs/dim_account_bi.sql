/*
kind = "stage"
description = "One row per company and account."
source = "ifs"
key = ["company", "code"]
*/
select
    company,             -- Legal entity
    code,                -- Account
    description,         -- Name
    account_group,       -- Account group
    account_group_desc,  -- Name of the group
    account_type,        -- Account type
    account_type_desc    -- Name of the type
from dim_account_bi
