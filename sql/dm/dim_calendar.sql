/*
kind = "dimension"
description = "One row per day from 1900 through 2099."
key = ["calendar_date"]

[vars]
fiscal_year_start_month = 7
*/
with digit as (
    select n from (values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) as digits (n)
),

counter as (
    select ones.n + 10 * tens.n + 100 * hundreds.n + 1000 * thousands.n + 10000 * myriads.n as n
    from digit as ones
    cross join digit as tens
    cross join digit as hundreds
    cross join digit as thousands
    cross join digit as myriads
),

days as (
    -- 1 January 1900 was a Monday.
    select date '1900-01-01' + n as calendar_date, n % 7 + 1 as day_of_week from counter
),

month_names as (
    select calendar_month, month_name, calendar_quarter
    from (
        values
            (1, 'January', 1), (2, 'February', 1), (3, 'March', 1), (4, 'April', 2), (5, 'May', 2), (6, 'June', 2),
            (7, 'July', 3), (8, 'August', 3), (9, 'September', 3), (10, 'October', 4), (11, 'November', 4),
            (12, 'December', 4)
    ) as names (calendar_month, month_name, calendar_quarter)
)

select
    days.calendar_date,                                        -- The day
    cast(year(days.calendar_date) as integer) as calendar_year,  -- Year
    month_names.calendar_quarter,                              -- Quarter, 1 to 4
    month_names.calendar_month,                                -- Month, 1 to 12
    month_names.month_name,                                    -- Month's name in English
    last_day(days.calendar_date) as month_end_dt,              -- Last day of the month
    cast(day(days.calendar_date) as integer) as day_of_month,  -- Day of the month
    days.day_of_week,                                          -- 1 Monday to 7 Sunday
    case when days.day_of_week > 5 then 1 else 0 end as weekend_ind,  -- 1 on Saturday and Sunday
    cast(year(days.calendar_date) as integer) + case
        when $fiscal_year_start_month > 1 and month_names.calendar_month >= $fiscal_year_start_month then 1 else 0
    end as fiscal_year,                                        -- Fiscal year, named for the year in which it ends
    (month_names.calendar_month + 12 - $fiscal_year_start_month) % 12 + 1 as fiscal_period  -- Month of the fiscal year
from days
inner join month_names on month_names.calendar_month = month(days.calendar_date)
where days.calendar_date <= date '2099-12-31'
