/*
kind = "fact"
description = """
One row per earnings line and earnings code of a confirmed cheque, from payroll_start on. A reversed cheque stays
beside its negative copy, so the two net to zero."""
key = ["stage_source", "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num", "addl_nbr", "erncd"]
year = "pay_end_dt"
slice = ["stage_source", "company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num"]
storage = "columnstore"

[vars]
payroll_codes = ["*"]  # the earnings codes to keep; "*" keeps all

[lookups]
pay_date_key = { dimension = "dm.dim_calendar", on = ["check_dt"] }
pay_period_key = { dimension = "dm.dim_calendar", on = ["pay_end_dt"] }
pay_run_key = { dimension = "dm.dim_pay_run", on = ["stage_source", "company", "paygroup", "pay_end_dt"] }
allowance_key = { dimension = "dm.dim_allowance", on = ["stage_source", "erncd"], at = "pay_end_dt" }
employee_key = { dimension = "dm.dim_employee", on = ["stage_source", "emplid"], at = "pay_end_dt" }
position_key = { dimension = "dm.dim_position", on = ["stage_source", "position_nbr"], at = "pay_end_dt" }
company_key = { dimension = "dm.dim_company", on = ["stage_source", "company"], at = "pay_end_dt" }
department_key = { dimension = "dm.dim_department", on = ["stage_source", "setid_dept", "deptid"], at = "pay_end_dt" }
reason_key = { dimension = "dm.dim_reason", on = ["stage_source", "action", "action_reason"], at = "pay_end_dt" }

# A fact that keeps only some codes cannot add up to the gross, so it is not held to it.
[checks.ties_to_gross]
description = "The amounts that add to gross must sum to each confirmed cheque's TOTAL_GROSS."
sql = """
with entry as (
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk,
        total_gross as gross, 0 as earned
    from ps.ps_pay_check
    where paycheck_status in ('F', 'R', 'A') and pay_end_dt >= $payroll_start
    union all
    select stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk, 0, amount
    from dm.fact_payroll
    where adds_to_gross = 1
)
select
    stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk,
    sum(gross) as total_gross, sum(earned) as amount
from entry
where '*' in ($payroll_codes)
group by stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk
having sum(gross) <> sum(earned)
"""
*/
with slot as (
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        erncd_reg_hrs as erncd, reg_hrs as hours, reg_hrly_earns as amount, 'Y' as add_gross
    from ps.ps_pay_earnings
    union all
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        erncd_ot_hrs, ot_hrs, ot_hrly_earns, 'Y'
    from ps.ps_pay_earnings
    union all
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        erncd_reg_earns, reg_earn_hrs, reg_earns, 'Y'
    from ps.ps_pay_earnings
    union all
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        erncd, oth_hrs, oth_earns, add_gross
    from ps.ps_pay_oth_earns
),

earned as (
    select
        stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        blank_to_null(slot.erncd) as erncd,
        cast(sum(hours) as decimal(12, 2)) as hours,
        cast(sum(amount) as decimal(18, 2)) as amount,
        max(case when add_gross = 'Y' then 1 else 0 end) as adds_to_gross
    from slot
    where pay_end_dt >= $payroll_start
        and (slot.hours <> 0 or slot.amount <> 0)
        and ('*' in ($payroll_codes) or slot.erncd in ($payroll_codes))
    group by stage_source, company, paygroup, pay_end_dt, off_cycle, page_num, line_num, addl_nbr,
        blank_to_null(slot.erncd)
)

select
    earned.stage_source,                                   -- Source that the row came from
    earned.company,                                        -- Legal entity
    earned.paygroup,                                       -- Pay group
    earned.pay_end_dt,                                     -- Last day of the pay period
    earned.off_cycle,                                      -- Y outside the regular run, otherwise N
    earned.page_num,                                       -- Page of the run's paysheets
    earned.line_num,                                       -- Line on the page
    earned.addl_nbr,                                       -- Number of the earnings line within the pay line
    earned.erncd,                                          -- Earnings code
    earnings.sepchk,                                       -- 0 for the main cheque, 1 and up for separate ones
    earnings.emplid,                                       -- Person's ID
    earnings.empl_rcd,                                     -- Number of the person's assignment
    cheque.check_dt,                                       -- Day on which the cheque is paid
    cheque.paycheck_nbr,                                   -- Cheque number; a reversal repeats the original's
    cheque.paycheck_status,                                -- F confirmed, R reversed, A adjusted
    earnings.earns_begin_dt,                               -- First day that the earnings are for
    earnings.earns_end_dt,                                 -- Last day that the earnings are for
    blank_to_null(earnings.position_nbr) as position_nbr,  -- Position on the earnings line
    job.setid_dept,                                        -- Set that deptid belongs to
    blank_to_null(earnings.deptid) as deptid,              -- Department on the earnings line
    job.action,                                            -- Action of the job row in force at pay_end_dt
    job.action_reason,                                     -- Reason of that row
    earned.hours,                                          -- Hours
    earned.amount,                                         -- Amount as paid
    earned.adds_to_gross,                                  -- 1 if the amount is part of the cheque's gross
    case when cheque.paycheck_option = 'R' then 1 else 0 end as reversal_ind  -- 1 on a reversal's negative copy
from earned
inner join ps.ps_pay_earnings as earnings
    on earnings.stage_source = earned.stage_source and earnings.company = earned.company
    and earnings.paygroup = earned.paygroup and earnings.pay_end_dt = earned.pay_end_dt
    and earnings.off_cycle = earned.off_cycle and earnings.page_num = earned.page_num
    and earnings.line_num = earned.line_num and earnings.addl_nbr = earned.addl_nbr
inner join ps.ps_pay_check as cheque
    on cheque.stage_source = earned.stage_source and cheque.company = earned.company
    and cheque.paygroup = earned.paygroup and cheque.pay_end_dt = earned.pay_end_dt
    and cheque.off_cycle = earned.off_cycle and cheque.page_num = earned.page_num
    and cheque.line_num = earned.line_num and cheque.sepchk = earnings.sepchk
left join dw.pay_line_job as job
    on job.stage_source = earned.stage_source and job.company = earned.company
    and job.paygroup = earned.paygroup and job.pay_end_dt = earned.pay_end_dt
    and job.off_cycle = earned.off_cycle and job.page_num = earned.page_num
    and job.line_num = earned.line_num and job.addl_nbr = earned.addl_nbr
where cheque.paycheck_status in ('F', 'R', 'A')
    -- A P line was copied to a combined cheque, and the copy is what was paid.
    and earnings.single_check_use is distinct from 'P'
