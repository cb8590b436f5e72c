/*
kind = "stage"
description = "One row per combination code."
source = "hcm"
key = ["acct_cd"]
optional = true
*/
select
    acct_cd,     -- Combination code, which stands for a funding source
    fund_code,   -- Fund
    project_id,  -- Project or grant
    deptid_cf    -- Department that pays
from ps_acct_cd_tbl
