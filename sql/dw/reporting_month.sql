/*
kind = "table"
description = """
One row per month from January of first_year through the run's month. Models that read it, and not current_date, are
recomputed for the date once a month and not once a day."""
key = ["month_end_dt"]
*/
select
    month_end_dt  -- Last day of the month
from dm.dim_calendar
where day_of_month = 1 and calendar_year >= $first_year and calendar_date <= current_date
