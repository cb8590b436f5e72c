/*
kind = "stage"
description = "One row per cheque, confirmed or not. The national ID, name and address on it are not staged."
source = "hcm"
key = ["company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "sepchk"]
changed_at = "update_dt"
year = "pay_end_dt"

[types]
pay_end_dt = "date"
page_num = "integer"
line_num = "integer"
sepchk = "integer"
check_dt = "date"
paycheck_nbr = "bigint"
*/
select
    company,          -- Legal entity
    paygroup,         -- Pay group
    pay_end_dt,       -- Last day of the pay period
    off_cycle,        -- Y outside the regular run, otherwise N
    page_num,         -- Page of the run's paysheets
    line_num,         -- Line on the page
    sepchk,           -- 0 for the main cheque, 1 and up for separate ones
    emplid,           -- Person's ID
    paycheck_nbr,     -- Cheque number; a reversal repeats the original's
    check_dt,         -- Day on which the cheque is paid
    paycheck_status,  -- F confirmed, R reversed, A adjusted, C only calculated
    paycheck_option,  -- R on the negative copy that reverses a cheque
    total_gross,      -- Gross pay
    update_dt         -- When payroll last wrote the row
from ps_pay_check
