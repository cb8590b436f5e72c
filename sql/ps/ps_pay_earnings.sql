/*
kind = "stage"
description = "One row per earnings line. Regular pay and overtime are its three slots of code, hours and amount."
source = "hcm"
key = ["company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "addl_nbr"]
changed_at = "pay_end_dt"  # there is no stamp to rely on, and most changes are in the latest periods
year = "pay_end_dt"

[types]
pay_end_dt = "date"
page_num = "integer"
line_num = "integer"
addl_nbr = "integer"
sepchk = "integer"
empl_rcd = "integer"
earns_begin_dt = "date"
earns_end_dt = "date"
*/
select
    company,           -- Legal entity
    paygroup,          -- Pay group
    pay_end_dt,        -- Last day of the pay period
    off_cycle,         -- Y outside the regular run, otherwise N
    page_num,          -- Page of the run's paysheets
    line_num,          -- Line on the page
    addl_nbr,          -- Number of the earnings line within the pay line
    sepchk,            -- 0 for the main cheque, 1 and up for separate ones
    emplid,            -- Person's ID
    empl_rcd,          -- Number of the person's assignment
    earns_begin_dt,    -- First day that the earnings are for
    earns_end_dt,      -- Last day that the earnings are for
    deptid,            -- Department
    position_nbr,      -- Position
    single_check_use,  -- P on a row that was copied to a combined cheque, C on the copy, otherwise N
    erncd_reg_hrs,     -- Code of regular hourly pay
    reg_hrs,           -- Regular hours
    reg_hrly_earns,    -- Regular hourly pay
    erncd_ot_hrs,      -- Code of overtime
    ot_hrs,            -- Overtime hours
    ot_hrly_earns,     -- Overtime pay
    erncd_reg_earns,   -- Code of salary
    reg_earn_hrs,      -- Salaried hours
    reg_earns          -- Salary
from ps_pay_earnings
