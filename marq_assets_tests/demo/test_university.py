"""The simulated university, judged only by what is in its databases."""

import json
import re
import shutil
import tomllib
from collections import Counter
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import duckdb
import pytest

from marq_assets.demo import university
from marq_assets.demo.university import SOURCES, current_day, found, play_night
from marq_assets.project.errors import MarqError

SQL = Path(__file__).parents[2] / "sql"
# The ten nights that follow hold a year's end, a pay run that is thrown away, grading and enrolment for the spring.
FOUNDED = date(2026, 12, 22)
CHEQUE = "company, paygroup, pay_end_dt, off_cycle, page_num, line_num, sepchk"
JOB_KEY = ("emplid", "empl_rcd", "effdt", "effseq")


@contextmanager
def connected(folder, source="UNIV"):
    with duckdb.connect() as connection:
        for name in SOURCES:
            connection.execute(f"attach '{folder / name.lower()}.duckdb' as {name}")
        connection.execute(f"use {source}.sysadm")
        yield connection


def staged_tables(source):
    for path in sorted([*SQL.glob("ps/*.sql"), *SQL.glob("ifs/*.sql")]):
        header, select = re.fullmatch(r"/\*(.*?)\*/(.*)", path.read_text(encoding="utf-8"), re.DOTALL).groups()
        fields = tomllib.loads(header)
        systems = [fields["source"]] if isinstance(fields["source"], str) else fields["source"]
        if set(systems) & set(SOURCES[source]) and path.stem != "dim_project_bi":
            yield path.stem, fields["key"], select


def staged_rows(folder):
    """What the shipped SELECTs read, as {(source, table): {hash of the key: hash of the row}}."""
    tables = {}
    with connected(folder) as connection:
        for source in SOURCES:
            connection.execute(f"use {source}.sysadm")
            for name, key, select in staged_tables(source):
                rows = connection.execute(f"select hash({', '.join(key)}), hash(t) from ({select}) t").fetchall()
                tables[source, name] = dict(rows)
                assert len(rows) == len(tables[source, name]), f"a key occurs twice in {source} {name}"
    return tables


def job_rows(folder):
    with connected(folder) as connection:
        rows = connection.execute(f"select {', '.join(JOB_KEY)}, lastupddttm, hash(j) from ps_job j").fetchall()
    return {row[:4]: row[4:] for row in rows}


def play_checked_nights(folder, count):
    """Holds each night to what every night promises. Gives the nights, and the share of rows that each changed."""
    nights, shares = [], []
    before, jobs_before = staged_rows(folder), job_rows(folder)
    for _ in range(count):
        nights.append(play_night(folder))
        after, jobs = staged_rows(folder), job_rows(folder)
        changed = 0
        for table, old in before.items():
            deleted = len(old.keys() - after[table].keys())
            assert deleted < len(old) or not old, table
            assert deleted <= max(100, len(old) / 4), table
            changed += deleted + len(after[table].items() - old.items())
        shares.append(changed / sum(map(len, before.values())))
        assert jobs.keys() - jobs_before.keys()
        assert jobs_before.keys() - jobs.keys()
        kept = jobs.keys() & jobs_before.keys()
        assert any(jobs[key][0] == jobs_before[key][0] and jobs[key] != jobs_before[key] for key in kept)
        before, jobs_before = after, jobs
    return nights, shares


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("founded")
    found(folder, employees=400, seed=7, day=FOUNDED)
    return folder


@pytest.fixture
def copy(founded, tmp_path):
    return shutil.copytree(founded, tmp_path / "copy")


@pytest.fixture(scope="module")
def reader(founded, tmp_path_factory):
    with connected(shutil.copytree(founded, tmp_path_factory.mktemp("read") / "copy")) as connection:
        yield connection


# Each finds the rows that break a rule.
RULES = {
    "every cheque's gross ties": (
        ("UNIV", "HOSP"),
        f"""select {CHEQUE} from (
            select {CHEQUE}, total_gross as amount from ps_pay_check
            union all select {CHEQUE}, -(reg_hrly_earns + ot_hrly_earns + reg_earns) from ps_pay_earnings
                where single_check_use <> 'P'
            union all select {CHEQUE}, -oth_earns from ps_pay_oth_earns where add_gross = 'Y'
        ) group by all having sum(amount) <> 0""",
    ),
    "every confirmed cheque is charged to funds": (
        ("UNIV", "HOSP"),
        f"""select {CHEQUE} from (
            select {CHEQUE}, total_gross as amount from ps_pay_check where paycheck_status <> 'C'
            union all select {CHEQUE}, -earnings from ps_pay_ern_dist where hp_retdist_status = '0'
        ) group by all having sum(amount) <> 0""",
    ),
    "a closed year's revenue and expense sum to zero": (
        ("FSCM",),
        """select fiscal_year from ps_ledger where account >= '4' and statistics_code = ' '
        group by all having max(accounting_period) = 999 and sum(posted_total_amt) <> 0""",
    ),
    "a node lies within its parent": (
        ("UNIV", "HOSP", "FSCM"),
        """from pstreenode n where tree_level_num > 1 and not exists (
            from pstreenode p where (p.setcntrlvalue, p.tree_name, p.effdt) = (n.setcntrlvalue, n.tree_name, n.effdt)
            and p.tree_node = n.parent_node_name and p.tree_node_num < n.tree_node_num
            and n.tree_node_num_end <= p.tree_node_num_end)""",
    ),
    "reversed cheques net to zero": (
        ("UNIV", "HOSP"),
        """select paycheck_nbr from ps_pay_check where paycheck_status = 'R' or paycheck_option = 'R'
        group by all having sum(total_gross) <> 0 or count(*) <> 2""",
    ),
    "only confirmed cheques have numbers": (
        ("UNIV", "HOSP"),
        "from ps_pay_check where (paycheck_nbr = 0) <> (paycheck_status = 'C')",
    ),
    "a cheque and its earnings are one person's": (
        ("UNIV", "HOSP"),
        f"from ps_pay_check c join ps_pay_earnings e using ({CHEQUE}) where c.emplid <> e.emplid",
    ),
    "every job has its person and assignment": (
        ("UNIV", "HOSP"),
        """from ps_job j where emplid not in (select emplid from ps_person) or not exists (
            from ps_per_org_asgn a join ps_per_org_inst using (emplid, org_instance_ern)
            where a.emplid = j.emplid and a.empl_rcd = j.empl_rcd)""",
    ),
    "every enrolment has its student, term and class": (
        ("CAMPUS",),
        """from ps_stdnt_enrl left join ps_stdnt_car_term t using (emplid, acad_career, institution, strm)
        left join ps_class_tbl c using (strm, class_nbr) left join ps_person p using (emplid)
        where t.academic_load is null or c.crse_id is null or p.birthdate is null""",
    ),
    "every voucher balances": (
        ("IFS",),
        """select company, voucher_type, accounting_year, voucher_no from fact_gl_transaction_bi
        group by all having sum(amount) <> 0 or sum(debet_amount) <> sum(credit_amount)""",
    ),
}

_CAREER = "window w as (partition by emplid, empl_rcd order by effdt, effseq)"
# Each finds rows that show something a real site has.
TRAITS = {
    "UNIV": {
        "ten years of hires": "select 1 from ps_job where action = 'HIR' having count(distinct year(effdt)) > 10",
        "blanks and leading zeros": "from ps_job where position_nbr = ' ' and emplid like '0%'",
        "accents": "from ps_names where name <> strip_accents(name)",
        "apostrophes": "from ps_names where name like '%''%'",
        "a missing department": "from ps_job where deptid not in (select deptid from ps_dept_tbl)",
        "one code in two sets": "select deptid from ps_dept_tbl group by all having count(distinct setid) > 1",
        "a closed department": "from ps_dept_tbl where eff_status = 'I'",
        "a future rename": f"from ps_dept_tbl where effdt > '{FOUNDED}'",
        "a gap in effseq": f"from ps_job {_CAREER} qualify effseq > lag(effseq) over w + 1",
        "a rehire on the day of leaving": "from ps_job where action = 'REH' and effseq > 0",
        "a future hire": f"from ps_job where action = 'HIR' and effdt > '{FOUNDED}'",
        "rows without a stamp": "from ps_job where lastupddttm is null",
        "inactive from the start": f"from ps_job {_CAREER} qualify row_number() over w = 1 and hr_status = 'I'",
        "no record 0": "select emplid from ps_job group by all having min(empl_rcd) > 0",
        "a second job in the first's instance": "from ps_per_org_asgn where empl_rcd <> org_instance_ern",
        "a contractor taken on": "select emplid from ps_job group by all having count(distinct per_org) > 1",
        "a person with no job": "from ps_person anti join ps_job using (emplid)",
        "every kind of absence": """select 1 from ps_job where empl_status in ('L', 'P', 'W', 'U')
            having count(distinct empl_status) = 4""",
        "a position that reports to itself": "from ps_position_data where reports_to = position_nbr",
        "a manager replaced": """select position_nbr from ps_job where position_nbr in (select reports_to from ps_job)
            and position_nbr <> ' ' group by all having count(distinct emplid) > 1""",
        "no e-mail": "from ps_person anti join ps_email_addresses using (emplid)",
        "December paid in January": "from ps_pay_check where year(check_dt) > year(pay_end_dt) and off_cycle = 'N'",
        "overtime": "from ps_pay_earnings where ot_hrly_earns > 0",
        "a raise within a period": f"""select {CHEQUE}, empl_rcd from ps_pay_earnings
            group by all having count(distinct hourly_rt) > 1""",
        "hours with no amount": "from ps_pay_oth_earns where oth_hrs > 0 and oth_earns = 0",
        "an amount outside the gross": "from ps_pay_oth_earns where add_gross = 'N' and oth_earns > 0",
        "a code twice on a line": f"""select {CHEQUE}, addl_nbr, erncd from ps_pay_oth_earns
            group by all having count(*) > 1""",
        "a separate cheque": "from ps_pay_check where sepchk = 1",
        "back pay": "from ps_pay_earnings where off_cycle = 'Y' and earns_end_dt < pay_end_dt",
        "a final cheque": "from ps_pay_oth_earns where erncd = 'VPO' and off_cycle = 'Y'",
        "earnings with no cheque": f"from ps_pay_earnings anti join ps_pay_check using ({CHEQUE})",
        "an adjusted cheque": "from ps_pay_check where paycheck_status = 'A'",
        "a reversal in a later year": """select paycheck_nbr from ps_pay_check where paycheck_nbr > 0
            group by all having count(distinct year(pay_end_dt)) > 1""",
        "pay on two funds": f"select {CHEQUE} from ps_pay_ern_dist group by all having count(distinct acct_cd) > 1",
        "pay moved to a grant": "from ps_pay_ern_dist where hp_retdist_status <> '0'",
        "an unknown combination code": "from ps_pay_ern_dist anti join ps_acct_cd_tbl using (acct_cd)",
        "a future tree": f"from pstreedefn where effdt > '{FOUNDED}'",
        "a department in no tree": "from ps_dept_tbl where deptid not in (select tree_node from pstreenode)",
        "student workers": "from ps_job where empl_class = 'STU'",
        "no occupation": "from ps_jobcode_tbl where us_soc_cd = ' '",
    },
    "FSCM": {
        "special periods": """select 1 from ps_ledger where accounting_period in (0, 998, 999)
            having count(distinct accounting_period) = 3""",
        "a foreign currency": "from ps_ledger where currency_cd <> base_currency",
        "statistics": "from ps_ledger where statistics_code <> ' '",
        "a draft budget": "from ps_ledger_budg where scenario = 'DRAFT'",
        "a budget with no spending": "from ps_ledger_budg anti join ps_ledger using (account)",
        "an account that nobody set up": "from ps_ledger anti join ps_gl_account_tbl using (account)",
        "a tree by business unit": "from pstreedefn where setcntrlvalue <> ' '",
        "an inactive tree": "from pstreedefn where eff_status = 'I'",
    },
    "HOSP": {
        "IDs that the university uses too": "from ps_person semi join univ.sysadm.ps_person using (emplid)",
        "an unconfirmed run": "from ps_pay_check where paycheck_status = 'C' and off_cycle = 'N'",
    },
    "CAMPUS": {
        "dates by career": "select strm from ps_term_tbl group by all having count(distinct term_begin_dt) > 1",
        "enrolment for next year": """from ps_stdnt_enrl join ps_term_tbl using (institution, acad_career, strm)
            where year(enrl_add_dt) < year(term_begin_dt)""",
        "every fate": "select 1 from ps_stdnt_enrl having count(distinct enrl_status_reason) = 7",
        "a withdrawal": "from ps_stdnt_enrl where stdnt_enrl_status = 'E' and crse_grade_off = 'W'",
        "a laboratory": "from ps_stdnt_enrl where unt_taken = 0",
        "two plans": "from ps_acad_plan where plan_sequence > 10",
        "no classes": "from ps_stdnt_car_term anti join ps_stdnt_enrl using (emplid, strm)",
        "eight falls": f"""select 1 from ps_session_tbl where month(census_dt) = 9 and census_dt < '{FOUNDED}'
            having count(distinct strm) >= 8""",
        "changes before, on and after the census": """select 1 from ps_stdnt_enrl
            join ps_session_tbl using (institution, acad_career, strm, session_code)
            having count(distinct sign(enrl_drop_dt - census_dt)) = 3
            and count(distinct sign(enrl_add_dt - census_dt)) = 3""",
        "an auditor": "from ps_stdnt_enrl where audit_grade_basis = 'Y'",
        "two careers at once": "select emplid, strm from ps_stdnt_car_term group by all having count(*) > 1",
        "a no-show": "from ps_acad_prog where prog_status = 'CN'",
        "a second application": "select emplid, acad_career from ps_adm_appl_data group by all having count(*) > 1",
        "a change of residency": "select emplid, acad_career from ps_residency_off group by all having count(*) > 1",
        "a seventh year": """select emplid from ps_acad_prog where acad_career = 'UGRD'
            group by all having year(max(effdt)) - year(min(effdt)) >= 7""",
        "an August degree": "from ps_acad_degr where month(degr_confer_dt) = 8",
        "a certificate": "from ps_acad_degr where degree = 'CERT'",
        "a revoked degree": "from ps_acad_degr where acad_degr_status = 'R'",
        "a FERPA hold": "from ps_person_sa where ferpa = 'Y'",
        "a dependant's citizenship": "from ps_citizenship where dependent_id <> ' '",
        "staff who study": "from ps_names semi join univ.sysadm.ps_names using (emplid, name)",
    },
    "IFS": {
        "case in OBJIDs": "select lower(objid) from fact_gl_transaction_bi group by all having count(*) > 1",
        "one code, two accounts": "select code from dim_account_bi group by all having count(distinct description) > 1",
        "a late posting": "from fact_gl_transaction_bi where year(voucher_date) < year(entry_date - interval 60 day)",
        "an old cost centre": f"from dim_code_b_bi where year(valid_until) < {university.first_year(FOUNDED)}",
    },
}


def broken_rules(connection):
    return [
        (source, rule)
        for rule, (sources, query) in RULES.items()
        for source in sources
        if connection.execute(f"use {source}.sysadm; {query}").fetchall()
    ]


def test_the_founding_keeps_every_rule(reader):
    assert broken_rules(reader) == []


@pytest.mark.parametrize("source", TRAITS)
def test_history_has_what_real_sites_have(reader, source):
    reader.execute(f"use {source}.sysadm")
    assert [trait for trait, query in TRAITS[source].items() if not reader.execute(query).fetchall()] == []


def test_a_month_of_salary_is_a_twelfth_of_the_job_row_in_force(reader):
    reader.execute("use univ.sysadm")
    careers = {}
    for emplid, empl_rcd, *row in reader.execute(
        "select emplid, empl_rcd, effdt, empl_status, paygroup, annual_rt from ps_job order by effdt, effseq"
    ).fetchall():
        careers.setdefault((emplid, empl_rcd), []).append(row)
    due = Counter()
    for assignment, rows in careers.items():
        for day in range(1, 32):
            known = [row for row in rows if row[0] <= date(2025, 8, day)]
            if known and known[-1][1] in "APU" and known[-1][2] in ("MON", "SUP") and known[-1][3]:
                due[assignment] += float(known[-1][3]) / 12 / 31
    paid = reader.execute(
        """select emplid, empl_rcd, sum(reg_earns)::double from ps_pay_earnings
        where pay_end_dt = '2025-08-31' and paygroup <> 'BWK' and off_cycle = 'N' and single_check_use <> 'P'
        group by all"""
    ).fetchall()
    assert len(due) > 50
    assert {row[:2]: row[2] for row in paid} == pytest.approx(dict(due), abs=0.03)


@pytest.mark.slow
def test_each_night_adds_corrects_and_deletes_within_the_guards(copy):
    nights, _ = play_checked_nights(copy, 5)
    assert [night.day for night in nights] == [FOUNDED + timedelta(days) for days in range(1, 6)]
    assert current_day(copy) == nights[-1].day
    with connected(copy) as connection:
        assert broken_rules(connection) == []


@pytest.mark.slow
def test_ten_nights_bring_every_kind_of_change(copy):
    nights, shares = play_checked_nights(copy, 10)
    assert 0.001 <= median(shares) <= 0.005
    assert {happening.what for night in nights for happening in night.happenings} >= {
        *("hires", "rehires", "terminations", "transfers", "promotions", "managers replaced", "back-dated job rows"),
        *("deleted job rows put back", "job rows moved into the year before", "job rows deleted with their assignment"),
        *("IDs changed in every table", "people entered by mistake deleted", "future job rows cancelled"),
        *("unconfirmed cheques deleted", "cheques calculated again", "earlier cheques reversed or adjusted"),
        *("early drops deleted", "drops of an old term purged", "postings changed under the same version"),
        *("accounts opened after their first posting", "late journals", "tree rows renumbered by a move"),
        *("drops back-dated across the census", "degrees revoked", "FERPA holds placed", "FERPA holds lifted"),
        *("old earnings moved to a grant", "permanent residences granted"),
    }
    with connected(copy) as connection:
        assert broken_rules(connection) == []
        december = (
            "select distinct paycheck_status from ps_pay_check where pay_end_dt = '2026-12-31' and off_cycle = 'N'"
        )
        assert connection.execute(f"use univ.sysadm; {december}").fetchall() == [("F",)]


def test_a_night_works_from_sources_that_were_edited(copy):
    with connected(copy) as connection:
        connection.execute(
            """delete from ps_job where emplid < '00000100'; alter table ps_job add column site_note varchar;
            delete from ps_pay_calendar where pay_end_dt = '2026-06-30';
            delete from hosp.sysadm.ps_job; delete from hosp.sysadm.ps_pay_check;
            delete from campus.sysadm.ps_stdnt_car_term; delete from ifs.sysadm.fact_gl_transaction_bi"""
        )
    assert play_night(copy).happenings
    with connected(copy) as connection:
        returned = """select emplid from ps_job where emplid < '00000100'
            union all select paygroup from ps_pay_calendar where pay_end_dt = '2026-06-30'"""
        assert connection.execute(returned).fetchall() == []


@pytest.mark.promise
def test_a_university_of_the_first_release_gains_what_it_lacks_and_plays_on(copy):
    state = json.loads((copy / "university.json").read_text())
    del state["edition"]
    (copy / "university.json").write_text(json.dumps(state))
    with connected(copy, "CAMPUS") as connection:
        connection.execute(
            "drop table ps_person_sa; drop index ps_term_tbl; alter table ps_term_tbl drop column session_code"
        )
    (copy / "fscm.duckdb").unlink()
    assert play_night(copy).happenings
    with duckdb.connect(copy / "campus.duckdb") as connection:
        assert connection.sql("select distinct session_code from sysadm.ps_term_tbl").fetchall() == [(" ",)]
        assert connection.sql("from sysadm.ps_person_sa where ferpa not in ('Y', 'N')").fetchall() == []


def test_a_night_that_cannot_be_played_names_the_cause_and_changes_nothing(copy):
    with connected(copy) as connection:
        connection.execute("drop table ifs.sysadm.dim_account_bi")
    jobs = job_rows(copy)
    with pytest.raises(MarqError, match="dim_account_bi"):
        play_night(copy)
    assert (job_rows(copy), current_day(copy)) == (jobs, FOUNDED)
    (copy / "campus.duckdb").unlink()
    with pytest.raises(MarqError, match=r"campus\.duckdb is missing"):
        play_night(copy)


def test_wrong_calls_are_refused(founded, tmp_path):
    with pytest.raises(MarqError, match="already exists"):
        found(founded, employees=50, seed=1, day=FOUNDED)
    with pytest.raises(MarqError, match="cannot make 3 employees"):
        found(tmp_path, employees=3, seed=1, day=FOUNDED)
    with pytest.raises(MarqError, match="holds no simulated university"):
        play_night(tmp_path)


@pytest.mark.slow
def test_the_seed_settles_every_row(tmp_path):
    def made(name, seed):
        found(tmp_path / name, employees=400, seed=seed, day=FOUNDED)
        return [play_night(tmp_path / name) for _ in range(10)], staged_rows(tmp_path / name)

    first = made("first", 1)
    assert made("again", 1) == first
    assert made("other", 2)[1]["UNIV", "ps_job"] != first[1]["UNIV", "ps_job"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("day", "seed"), [(date(2027, 1, 1), 1), (date(2028, 2, 29), 2), (date(2027, 6, 5), 3), (date(2027, 8, 12), 4)]
)
def test_the_smallest_university_lasts_a_month_in_any_season(tmp_path, day, seed):
    found(tmp_path, employees=20, seed=seed, day=day)
    play_checked_nights(tmp_path, 30)
    with connected(tmp_path) as connection:
        assert broken_rules(connection) == []
