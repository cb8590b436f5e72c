/*
kind = "stage"
description = """
One row per earnings line and code of other earnings. A code can occur twice on a line and the record's key differs
between releases, so the rows are summed at the source."""
source = "hcm"
key = ["company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "addl_nbr", "erncd", "sepchk", "add_gross"]
changed_at = "pay_end_dt"  # there is no stamp to rely on, and most changes are in the latest periods
year = "pay_end_dt"

[types]
pay_end_dt = "date"
page_num = "integer"
line_num = "integer"
addl_nbr = "integer"
sepchk = "integer"
oth_hrs = "decimal(12, 2)"
oth_earns = "decimal(18, 2)"
*/
select
    company,                     -- Legal entity
    paygroup,                    -- Pay group
    pay_end_dt,                  -- Last day of the pay period
    off_cycle,                   -- Y outside the regular run, otherwise N
    page_num,                    -- Page of the run's paysheets
    line_num,                    -- Line on the page
    addl_nbr,                    -- Number of the earnings line within the pay line
    erncd,                       -- Earnings code
    sepchk,                      -- 0 for the main cheque, 1 and up for separate ones
    add_gross,                   -- Y if the earnings add to gross pay
    sum(oth_hrs) as oth_hrs,     -- Hours
    sum(oth_earns) as oth_earns  -- Amount
from ps_pay_oth_earns
group by company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr, erncd, sepchk, add_gross
