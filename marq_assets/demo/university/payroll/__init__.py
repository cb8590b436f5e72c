"""Payroll for North America, paid from the job rows that are in the database."""
