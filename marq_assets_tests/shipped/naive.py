"""What the shipped tables should hold, worked out row by row from the sources. It shares nothing with sql/."""

import calendar
from collections import Counter, defaultdict
from datetime import date, datetime
from functools import cache

END_OF_TIME = date(9999, 12, 31)
PAY_LINE = ("company", "paygroup", "pay_end_dt", "off_cycle", "page_num", "line_num")
FLAGS = {
    "dept_change_ind": ("deptid", "setid_dept"),
    "job_change_ind": ("jobcode", "setid_jobcode"),
    "location_change_ind": ("location", "setid_location"),
    "position_change_ind": ("position_nbr",),
    "grade_change_ind": ("grade",),
    "status_change_ind": ("empl_status",),
    "pay_change_ind": ("comprate",),
    "supervisor_change_ind": ("supervisor_id", "reports_to"),
}
COUNTS = {"hires": "hire_ind", "terminations": "term_ind", "transfers": "transfer_ind", "promotions": "promotion_ind"}


def expected_tables(site, more=lambda read, systems, site: {}):
    """Rows as dictionaries, by table, for the systems that the site serves."""
    tables, today = defaultdict(list), site.now.date()
    for source in site.sources:

        @cache
        def read(table, source=source):
            return [{name: _plain(name, value) for name, value in row.items()} for row in site.read(source, table)]

        systems = site.sources[source]["serves"]
        found = more(read, systems, site)
        if source in site.serving("hcm"):
            staff = Workforce(read("ps_job"))
            found["dw.w_psft_wevt_job_ps"] = staff.job_rows(read("ps_per_org_asgn"), read("ps_per_org_inst"))
            found["dm.w_wrkfc_evt_f"] = events = list(staff.events())
            found["dm.w_wrkfc_evt_month_f"] = staff.months(events, site.first_year, today)
            found["dm.fact_payroll"] = payroll(read, staff, site.payroll_start)
        if source in site.serving("campus"):
            found["acad.fact_enrollment"] = enrollment(read)
        if source in site.serving("ifs"):
            found["dm.fact_gl_transaction"] = ledger(read)
        if site.serving("hcm") and site.serving("campus") and {"hcm", "campus"} & {*systems}:
            found["feed.door_access"] = card_holders(read, systems, today)
        for table, rows in found.items():
            tables[table] += [row | {"stage_source": source} for row in rows]
    return tables


def _plain(name, value):
    if isinstance(value, datetime) and name != "lastupddttm":
        return value.date()
    return None if value == " " else value


def pick(row, *names):
    return {name: row[name] for name in names}


def values(row, *names):
    return tuple(row[name] for name in names)


def grouped(rows, *names):
    groups = defaultdict(list)
    for row in rows:
        groups[values(row, *names)].append(row)
    return groups


def in_force(rows, day):
    begun = [row for row in rows if row["effdt"] <= day]
    return max(begun, key=lambda row: (row["effdt"], row.get("effseq")), default=None)


def is_active(row):
    return row is not None and row["hr_status"] == "A"


def month_end(day):
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


class Workforce:
    def __init__(self, jobs):
        self.careers = grouped(sorted(jobs, key=lambda row: values(row, "effdt", "effseq")), "emplid", "empl_rcd")
        self._days = sorted({row["effdt"] for row in jobs})
        self._states, self._holders = {}, {}

    def states(self, day):
        if day not in self._states:
            self._states[day] = {assignment: in_force(rows, day) for assignment, rows in self.careers.items()}
            self._holders[day] = grouped(filter(is_active, self._states[day].values()), "position_nbr")
        return self._states[day]

    def supervisor(self, assignment, day):
        row = self.states(day)[assignment]
        if row["supervisor_id"] or not row["reports_to"]:
            return row["supervisor_id"]
        return min((holder["emplid"] for holder in self._holders[day][row["reports_to"],]), default=None)

    def job_rows(self, assignments, instances):
        assignments = {values(row, "emplid", "empl_rcd"): row for row in assignments}
        hired = {values(row, "emplid", "org_instance_ern"): row["orig_hire_dt"] for row in instances}
        for key, rows in self.careers.items():
            assignment = assignments.get(key, {})
            for before, row, after in zip([None, *rows], rows, [*rows[1:], None], strict=False):
                yield {
                    **pick(row, "emplid", "empl_rcd", "effdt", "effseq", "action", "action_reason", "hr_status"),
                    **pick(row, "deptid", "position_nbr", "supervisor_id", "fte", "comprate", "lastupddttm"),
                    "service_dt": assignment.get("service_dt"),
                    "orig_hire_dt": hired.get((row["emplid"], assignment.get("org_instance_ern"))),
                    "effective_to": after["effdt"] if after else END_OF_TIME,
                    "last_of_day_ind": int(row is in_force(rows, row["effdt"])),
                    "prv_deptid": before and before["deptid"],
                    "prv_jobcode": before and before["jobcode"],
                    **{flag: int(values(before or row, *on) != values(row, *on)) for flag, on in FLAGS.items()},
                }

    def events(self):
        for assignment, rows in self.careers.items():
            who, own_days = pick(rows[0], "emplid", "empl_rcd"), {row["effdt"] for row in rows}
            for before, row in zip([None, *rows], rows, strict=False):
                yield who | {
                    "event_dt": row["effdt"],
                    "effseq": row["effseq"],
                    "supervisor_emplid": self.supervisor(assignment, row["effdt"]),
                    "hire_ind": int(is_active(row) and not is_active(before)),
                    "term_ind": int(is_active(before) and not is_active(row)),
                    "transfer_ind": int(row["action"] == "XFR"),
                    "promotion_ind": int(row["action"] == "PRO"),
                }
            # Nothing can change on a day on which nobody has a job row.
            for earlier, day in zip(self._days, self._days[1:], strict=False):
                if day not in own_days and is_active(self.states(day)[assignment]):
                    supervisor = self.supervisor(assignment, day)
                    if supervisor != self.supervisor(assignment, earlier):
                        event = {"event_dt": day, "effseq": -1, "supervisor_emplid": supervisor}
                        yield who | event | dict.fromkeys(COUNTS.values(), 0)

    def months(self, events, first_year, today):
        events = grouped([e | {"month": month_end(e["event_dt"])} for e in events], "emplid", "empl_rcd", "month")
        starts = (date(year, month, 1) for year in range(first_year, today.year + 1) for month in range(1, 13))
        for end in (month_end(start) for start in starts if start <= today):
            employed = [row for row in self.states(end).values() if is_active(row) and row["per_org"] == "EMP"]
            counted = {
                emplid: min(rows, key=lambda row: (row["job_indicator"] != "P", row["empl_rcd"]))
                for (emplid,), rows in grouped(employed, "emplid").items()
            }
            for assignment, row in self.states(end).items():
                happened = events.get((*assignment, end), [])
                if is_active(row) or happened:
                    yield pick(row, "emplid", "empl_rcd", "deptid", "per_org") | {
                        "month_end_dt": end,
                        "supervisor_emplid": self.supervisor(assignment, end),
                        "active_ind": int(is_active(row)),
                        "fte": row["fte"] if is_active(row) else 0,
                        "headcount": int(counted.get(row["emplid"]) is row),
                        **{count: sum(event[flag] for event in happened) for count, flag in COUNTS.items()},
                    }


def payroll(read, staff, start):
    lines = grouped(read("ps_pay_earnings"), *PAY_LINE, "sepchk")
    others = grouped(read("ps_pay_oth_earns"), *PAY_LINE, "addl_nbr")
    for cheque in read("ps_pay_check"):
        if cheque["paycheck_status"] not in ("F", "R", "A") or cheque["pay_end_dt"] < start:
            continue
        for line in lines[values(cheque, *PAY_LINE, "sepchk")]:
            if line["single_check_use"] == "P":
                continue
            slots = [
                (*values(line, "erncd_reg_hrs", "reg_hrs", "reg_hrly_earns"), "Y"),
                (*values(line, "erncd_ot_hrs", "ot_hrs", "ot_hrly_earns"), "Y"),
                (*values(line, "erncd_reg_earns", "reg_earn_hrs", "reg_earns"), "Y"),
                *(
                    values(other, "erncd", "oth_hrs", "oth_earns", "add_gross")
                    for other in others[values(line, *PAY_LINE, "addl_nbr")]
                ),
            ]
            hours, amounts, adding = Counter(), Counter(), {}
            for code, worked, amount, adds in slots:
                if worked or amount:
                    hours[code], amounts[code], adding[code] = hours[code] + worked, amounts[code] + amount, adds
            job = in_force(staff.careers.get(values(line, "emplid", "empl_rcd"), []), line["pay_end_dt"]) or {}
            for code, adds in adding.items():
                yield pick(line, *PAY_LINE, "addl_nbr", "sepchk", "emplid", "empl_rcd", "position_nbr") | {
                    "check_dt": cheque["check_dt"],
                    "erncd": code,
                    "hours": hours[code],
                    "amount": amounts[code],
                    "adds_to_gross": int(adds == "Y"),
                    "reversal_ind": int(cheque["paycheck_option"] == "R"),
                    "action": job.get("action"),
                    "action_reason": job.get("action_reason"),
                }


def enrollment(read):
    term = ("institution", "acad_career", "strm")
    begins = {values(row, *term): row["term_begin_dt"] for row in read("ps_term_tbl")}
    programs = {values(row, "emplid", *term): row["acad_prog_primary"] for row in read("ps_stdnt_car_term")}
    for row in read("ps_stdnt_enrl"):
        yield pick(row, "emplid", *term, "class_nbr", "unt_taken") | {
            "enrolled_ind": int(row["stdnt_enrl_status"] == "E"),
            "term_begin_dt": begins.get(values(row, *term)),
            "acad_prog": programs.get(values(row, "emplid", *term)),
        }


def ledger(read):
    voucher = ("company", "voucher_type", "accounting_year", "voucher_no", "row_no")
    for row in read("fact_gl_transaction_bi"):
        yield pick(row, "objid", "objversion", *voucher, "account", "amount") | {"reporting_date": row["voucher_date"]}


def card_holders(read, systems, today):
    dead = {row["emplid"] for row in read("ps_person") if row["dt_of_death"]}
    names = grouped(sorted(read("ps_names"), key=lambda row: row["effdt"]), "emplid", "name_type")
    holders, held = set(), set()
    if "hcm" in systems:
        states = (in_force(rows, today) for rows in grouped(read("ps_job"), "emplid", "empl_rcd").values())
        holders |= {(row["emplid"], "staff") for row in states if is_active(row)}
    if "campus" in systems:
        held = {(row["emplid"], "student") for row in read("ps_person_sa") if row["ferpa"] == "Y"}
        programs = grouped(read("ps_acad_prog"), "emplid", "acad_career", "stdnt_car_nbr")
        states = (in_force(rows, today) for rows in programs.values())
        holders |= {(row["emplid"], "student") for row in states if row and row["prog_status"] == "AC"}
    for emplid, role in holders:
        name = in_force(names[emplid, "PRI"], today) or next(iter(names[emplid, "PRI"]), {})
        if emplid not in dead:
            marked = int((emplid, role) in held)
            yield {"emplid": emplid, "role": role, "last_name": name.get("last_name"), "ferpa_ind": marked}
