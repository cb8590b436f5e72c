/*
kind = "dimension"
description = "One row per company and ledger account. Each company has accounts of its own."
key = ["stage_source", "company", "account"]
slice = ["stage_source", "company", "account"]
*/
select
    stage_source,        -- Source that the row came from
    company,             -- Legal entity
    code as account,     -- Account
    description,         -- Name
    account_group,       -- Account group
    account_group_desc,  -- Name of the group
    account_type,        -- Account type
    account_type_desc    -- Name of the type
from ifs.dim_account_bi
