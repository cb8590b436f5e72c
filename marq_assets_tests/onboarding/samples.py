"""Public sample data, from beside the repository."""

import csv
from pathlib import Path

import psycopg
import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"
HR = {
    "regions": "region_id int primary key, region_name varchar(25)",
    "departments": "department_id int primary key, department_name varchar(30), manager_id int, location_id int",
    "jobs": "job_id varchar(10) primary key, job_title varchar(35), min_salary numeric(6), max_salary numeric(6)",
    "employees": """employee_id int primary key, first_name varchar(20), last_name varchar(25), email text unique,
        phone_number varchar(20), hire_date date, job_id varchar(10), salary numeric(8, 2),
        commission_pct numeric(2, 2), manager_id int, department_id int""",
    "job_history": """employee_id int, start_date date, end_date date, job_id varchar(10), department_id int,
        primary key (employee_id, start_date)""",
}


def sample(name):
    if not (DATA / name).exists():
        pytest.skip(f"the sample ../shared/data/{name} is not here")
    return DATA / name


def rows_of(name):
    with sample(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load_oracle_hr(url):
    with psycopg.connect(url) as connection:
        connection.execute("create schema hr")
        for table, columns in HR.items():
            connection.execute(f"create table hr.{table} ({columns})")
            with connection.cursor().copy(f"copy hr.{table} from stdin (format csv, header)") as copy:
                copy.write(sample(f"oracle_hr/{table}.csv").read_bytes())
