/*
kind = "stage"
description = "One row per PS_JOBCODE_TBL row, with its occupation."
source = "hcm"
key = ["setid", "jobcode", "effdt"]

[types]
effdt = "date"
*/
select
    setid,     -- Set that the code belongs to
    jobcode,   -- Job code
    effdt,     -- First day on which the row is in force
    us_soc_cd  -- Code in the Standard Occupational Classification
from ps_jobcode_tbl
