"""Trees, census, degrees, cohorts, budgets and funding, worked out row by row with every variable at its default."""

from collections import Counter, defaultdict
from datetime import date

from marq_assets_tests.shipped.naive import END_OF_TIME, PAY_LINE, grouped, in_force, pick, values

TERM = ("institution", "acad_career", "strm")
VERSION = ("setid", "setcntrlvalue", "tree_name", "effdt")
PERSON = ("race_ethnicity", "sex")
RACES = {"1": "white", "2": "black", "4": "asian", "5": "american_indian", "7": "pacific_islander"}


def answers(read, systems, site):
    found, today = {}, site.now.date()
    if {"hcm", "fscm"} & {*systems}:
        found["dm.bridge_tree"] = bridge = bridge_tree(read)
        found["dm.department_college"] = list(department_colleges(read, bridge))
    if "hcm" in systems:
        found["dm.fact_payroll_funding"] = funding(read, site.payroll_start)
        found["olap.ipeds_hr"] = counted(staff(read, site.first_year, today), "employees")
    if "fscm" in systems:
        found["dm.fact_budget_actual"] = list(budget_and_actual(read))
    if "campus" in systems:
        describe = describer(read)
        found["acad.fact_census"] = census = [row | describe(row) for row in census_rows(read, today)]
        found["acad.fact_degree"] = degrees = [row | describe(row) for row in degree_rows(read)]
        found["acad.fact_cohort"] = cohort = list(cohort_rows(read, census, degrees, today))
        found |= surveys(census, degrees, cohort)
    return found


def latest(rows, day=END_OF_TIME):
    """The row on a day, or else the first."""
    return in_force(rows, day) or min(rows, key=lambda row: row["effdt"], default={})


def counted(rows, name):
    return [dict(row) | {name: count} for row, count in Counter(tuple(row.items()) for row in rows).items()]


def bridge_tree(read):
    nodes, leaves = grouped(read("pstreenode"), *VERSION), grouped(read("pstreeleaf"), *VERSION)
    rows = []
    for versions in grouped(read("pstreedefn"), *VERSION[:3]).values():
        for version in (version for version in versions if version["eff_status"] == "A"):
            ends = min((other["effdt"] for other in versions if other["effdt"] > version["effdt"]), default=END_OF_TIME)
            key = values(version, *VERSION)
            items = [(node["tree_node_num"], 0, node["tree_node"], node["tree_node"]) for node in nodes[key]]
            items += [
                (leaf["tree_node_num"], 1, leaf["range_from"], leaf["range_to"] or leaf["range_from"])
                for leaf in leaves[key]
                if leaf["range_from"]
            ]
            rows += [
                pick(version, *VERSION[:3])
                | {"effective_from": version["effdt"], "effective_to": ends, "ancestor": node["tree_node"]}
                | {"ancestor_level": node["tree_level_num"], "leaf_ind": leaf, "descendant": low, "descendant_to": high}
                for node in nodes[key]
                for number, leaf, low, high in items
                if node["tree_node_num"] <= number <= node["tree_node_num_end"]
            ]
    return [dict(row) for row in {tuple(row.items()) for row in rows}]


def department_colleges(read, bridge):
    version = ("setid", "tree_name", "effective_from", "effective_to")
    wanted = [r for r in bridge if r["tree_name"] in ("DEPT_SECURITY", "DEPARTMENTS") and not r["setcntrlvalue"]]
    for rows in grouped(wanted, *version).values():
        holders = [row for row in rows if row["leaf_ind"]] or rows
        for deptid in {row["deptid"] for row in read("ps_dept_tbl") if row["setid"] == rows[0]["setid"]}:
            above = [r for r in holders if r["ancestor_level"] == 2 and r["descendant"] <= deptid <= r["descendant_to"]]
            college = min((row["ancestor"] for row in above), default=None)
            yield pick(rows[0], *version) | {"deptid": deptid, "college": college}


def describer(read):
    details, reported = grouped(read("ps_pers_data_effdt"), "emplid"), grouped(read("ps_divers_ethnic"), "emplid")
    codes, standings = grouped(read("ps_ethnic_grp_tbl"), "setid", "ethnic_grp_cd"), read("ps_citizenship")
    on_visas = {
        r["emplid"]
        for r in standings
        if values(r, "country", "dependent_id", "citizenship_status") == ("USA", None, "4")
    }

    def describe(row):
        groups = {
            latest(codes[values(answer, "setid", "ethnic_grp_cd")]).get("ethnic_group")
            for answer in reported[row["emplid"],]
            if answer["reg_region"] == "USA"
        }
        races = [RACES[group] for group in groups & RACES.keys()]
        category = {0: "unknown", 1: "".join(races)}.get(len(races), "two_or_more")
        category = "nonresident" if row["emplid"] in on_visas else "hispanic" if "3" in groups else category
        return {"race_ethnicity": category, "sex": latest(details[row["emplid"],]).get("sex") or "U"}

    return describe


def has_a_seat(row, day):
    added, dropped, status = values(row, "enrl_add_dt", "enrl_drop_dt", "stdnt_enrl_status")
    if (added and added > day) or (dropped and dropped <= day) or row["audit_grade_basis"] == "Y":
        return False
    return status == "E" or bool(status == "D" and dropped and row["enrl_status_reason"] != "DRWL")


def census_rows(read, today):
    terms = {values(row, *TERM): row for row in read("ps_term_tbl")}
    days = {values(row, *TERM, "session_code"): row["census_dt"] for row in read("ps_session_tbl")}
    classes = grouped(read("ps_stdnt_enrl"), "emplid", *TERM)
    decisions, rows = grouped(read("ps_residency_off"), "emplid", *TERM[:2]), []
    for student in read("ps_stdnt_car_term"):
        term = terms.get(values(student, *TERM))
        day = term and days.get(values(term, *TERM, "session_code"))
        if not day or day > today:
            continue
        if seats := [row for row in classes[values(student, "emplid", *TERM)] if has_a_seat(row, day)]:
            units, begins = sum(row["unt_taken"] for row in seats), term["term_begin_dt"]
            made = [r for r in decisions[values(student, "emplid", *TERM[:2])] if r["effective_term"] <= term["strm"]]
            in_fall = begins <= date(begins.year, 10, 15) <= term["term_end_dt"]
            rows.append(
                pick(student, "emplid", *TERM)
                | {"census_dt": day, "units": units, "fall_year": begins.year if in_fall else None}
                | {"full_time_ind": int(units >= (12 if student["acad_career"] == "UGRD" else 9))}
                | {"residency": max(made, key=lambda row: row["effective_term"], default={}).get("residency")}
                | {"acad_prog": student["acad_prog_primary"]}
            )
    for careers in grouped(rows, "emplid", "institution", "strm").values():
        main = min(careers, key=lambda row: (-row["units"], row["acad_career"]))
        yield from (row | {"headcount": int(row is main)} for row in careers)


def degree_rows(read):
    studied = grouped(read("ps_acad_degr_plan"), "emplid", "stdnt_degr", "acad_degr_status")
    plans = grouped(read("ps_acad_plan_tbl"), "institution", "acad_plan")
    for row in (row for row in read("ps_acad_degr") if row["acad_degr_status"] == "A"):
        day = row["degr_confer_dt"]
        own = sorted(studied[row["emplid"], row["stdnt_degr"], "A"], key=lambda r: (r["plan_sequence"], r["acad_plan"]))
        then = [latest(plans[row["institution"], plan["acad_plan"]], day) for plan in own if day]
        first, second, *_ = *(plan for plan in then if plan.get("acad_plan_type") in ("MAJ", "CRT")), {}, {}
        yield pick(row, "emplid", "stdnt_degr", "institution", "acad_career", "degree", "degr_confer_dt") | {
            "award_year": day and (day.year if day <= date(day.year, 6, 30) else day.year + 1),
            "acad_plan": first.get("acad_plan"),
            "cip_code": first.get("cip_code"),
            "second_cip_code": second.get("cip_code"),
        }


def cohort_rows(read, census, degrees, today):
    begins = {values(row, *TERM): row["term_begin_dt"] for row in read("ps_term_tbl")}
    applied = ("emplid", "acad_career", "adm_appl_nbr")
    first_time = {values(row, *applied) for row in read("ps_adm_appl_data") if row["admit_type"] == "FYR"}
    admitted = set()
    for row in read("ps_acad_prog"):
        day = begins.get(values(row, "institution", "acad_career", "admit_term"))
        if day and (5, 1) <= (day.month, day.day) <= (10, 15) and values(row, *applied) in first_time:
            admitted.add((*values(row, "emplid", *TERM[:2]), day.year))
    falls = {values(row, *TERM[:2], "fall_year") for row in census}
    bachelors = [row for row in degrees if row["acad_career"] == "UGRD" and row["degree"] not in ("CERT", "AA", "AS")]
    bachelors = grouped([row for row in bachelors if row["degr_confer_dt"]], "emplid", "institution")
    for person, rows in grouped(census, "emplid", "institution").items():
        entries = [
            r for r in rows if r["acad_career"] == "UGRD" and values(r, "emplid", *TERM[:2], "fall_year") in admitted
        ]
        if not entries:
            continue
        entry = min(entries, key=lambda row: row["census_dt"])
        year = entry["fall_year"]
        done = {n: any(d["degr_confer_dt"] <= date(year + n, 8, 31) for d in bachelors[person]) for n in (1, 4, 6)}
        back = done[1] or any(row["fall_year"] == year + 1 for row in rows)
        yield pick(entry, "emplid", "institution", "full_time_ind", "residency", "acad_prog", *PERSON) | {
            "cohort_year": year,
            "retained_ind": int(back) if (entry["institution"], "UGRD", year + 1) in falls else None,
            **{f"graduated_{n}_ind": int(done[n]) if today > date(year + n, 8, 31) else None for n in (4, 6)},
        }


def surveys(census, degrees, cohort):
    enrolled = ("institution", "fall_year", "acad_career", "full_time_ind", "residency", *PERSON)
    awards = [
        pick(row, "institution", "award_year", "degree", *PERSON) | {"major_nbr": number, "cip_code": code}
        for row in degrees
        for number, code in ((1, row["cip_code"]), (2, row["second_cip_code"]))
        if number == 1 or code
    ]
    entered, rates = ("institution", "cohort_year", "full_time_ind", *PERSON), []
    for rows in grouped(cohort, *entered).values():
        flags = {name: [row[f"{name}_ind"] for row in rows] for name in ("retained", "graduated_4", "graduated_6")}
        sums = {name: None if None in known else sum(known) for name, known in flags.items()}
        rates.append(pick(rows[0], *entered) | {"entrants": len(rows)} | sums)
    in_fall = (pick(row, *enrolled) for row in census if row["fall_year"] and row["headcount"])
    return {
        "olap.ipeds_fall_enrollment": counted(in_fall, "students"),
        "olap.ipeds_completions": counted(awards, "awards"),
        "olap.ipeds_cohort": rates,
    }


def staff(read, first_year, today):
    careers, jobcodes = (
        grouped(read("ps_job"), "emplid", "empl_rcd"),
        grouped(read("ps_jobcode_tbl"), "setid", "jobcode"),
    )
    describe = describer(read)
    for day in (day for year in range(first_year, today.year + 1) if (day := date(year, 11, 1)) <= today):
        states = filter(None, (in_force(rows, day) for rows in careers.values()))
        employed = [row for row in states if values(row, "per_org", "company") == ("EMP", "UNV")]
        paid = [row for row in employed if row["empl_status"] in ("A", "P") and row["empl_class"] != "STU"]
        for jobs in grouped(paid, "emplid").values():
            job = min(jobs, key=lambda row: (row["job_indicator"] != "P", row["empl_rcd"]))
            yield describe(job) | {
                "fall_year": day.year,
                "full_time_ind": int(job["full_part_time"] == "F"),
                "soc_code": latest(jobcodes[values(job, "setid_jobcode", "jobcode")], day).get("us_soc_cd"),
            }


def budget_and_actual(read):
    cell = ("business_unit", "fiscal_year", "accounting_period", "account", "deptid", "fund_code", "project_id")
    sides = {
        "actual": [row for row in read("ps_ledger") if row["ledger"] == "ACTUALS" and row["accounting_period"]],
        "budget": [r for r in read("ps_ledger_budg") if r["ledger"] == "BUDGETS" and r["scenario"] in (None, "FINAL")],
    }
    cells = defaultdict(lambda: {"actual": 0, "budget": 0})
    for side, rows in sides.items():
        for row in rows:
            is_money = row["currency_cd"] == row["base_currency"] and not row["statistics_code"]
            if is_money and row["accounting_period"] != 999:
                cells[values(row, *cell)][side] += row["posted_total_amt"]
    sets = {values(row, "setcntrlvalue", "recname"): row["setid"] for row in read("ps_set_cntrl_rec")}
    accounts = grouped(read("ps_gl_account_tbl"), "setid", "account")
    for key, sums in cells.items():
        row = dict(zip(cell, key, strict=True)) | sums | {"variance": sums["budget"] - sums["actual"]}
        kind = latest(accounts[sets.get((row["business_unit"], "GL_ACCOUNT_TBL")), row["account"]]).get("account_type")
        if kind not in ("A", "L", "Q"):
            yield row | {"account_type": kind, "setid_dept": sets.get((row["business_unit"], "DEPT_TBL"))}


def funding(read, start):
    cheque = (*PAY_LINE, "sepchk")
    grain = (*cheque, "empl_rcd", "erncd", "acct_cd", "fiscal_year", "accounting_period")
    paid = {values(r, *cheque): r["emplid"] for r in read("ps_pay_check") if r["paycheck_status"] in ("F", "R", "A")}
    codes = {row["acct_cd"]: row for row in read("ps_acct_cd_tbl")}
    standing = [
        row for row in read("ps_pay_ern_dist") if row["hp_retdist_status"] == "0" and row["pay_end_dt"] >= start
    ]
    return [
        pick(first, *grain)
        | {"emplid": paid[values(first, *cheque)], "amount": sum(row["earnings"] for row in (first, *rest))}
        | {name: codes.get(first["acct_cd"], {}).get(name) for name in ("fund_code", "project_id")}
        | {"funding_deptid": codes.get(first["acct_cd"], {}).get("deptid_cf")}
        for first, *rest in grouped(standing, *grain).values()
        if values(first, *cheque) in paid
    ]
