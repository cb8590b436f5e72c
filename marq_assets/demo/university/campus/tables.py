"""The Campus Solutions tables."""

from marq_assets.demo.university import people
from marq_assets.demo.university.catalogue import DESCRIBED, SourceTable

_STUDENT_TERM = "emplid C11 acad_career C4 institution C5 strm C4"
_PROGRAM_ROW = "emplid C11 acad_career C4 stdnt_car_nbr I effdt D effseq I"

TERM = SourceTable(
    "ps_term_tbl",
    "institution C5 acad_career C4 strm C4",
    "descr C30 descrshort C10 term_begin_dt D term_end_dt D acad_year C4 term_category C1 session_code C3",
)
CLASS = SourceTable(
    "ps_class_tbl",
    "crse_id C6 crse_offer_nbr I strm C4 session_code C3 class_section C4",
    """class_nbr I institution C5 acad_career C4 subject C8 catalog_nbr C10 descr C30 ssr_component C3 class_stat C1
    class_type C1 acad_group C5 acad_org C10 campus C5 instruction_mode C2 enrl_cap I start_dt D end_dt D""",
)
CAREER_TERM = SourceTable(
    "ps_stdnt_car_term",
    _STUDENT_TERM,
    "stdnt_car_nbr I acad_prog_primary C5 academic_load C1 acad_level_bot C3 elig_to_enroll C1 withdraw_code C3",
)
ENROLMENT = SourceTable(
    "ps_stdnt_enrl",
    f"{_STUDENT_TERM} class_nbr I",
    """stdnt_enrl_status C2 enrl_status_reason C4 session_code C3 status_dt D enrl_add_dt D enrl_drop_dt D
    unt_taken N5,2 unt_earned N5,2 grading_basis_enrl C3 crse_grade_off C3 grade_points N9,3 acad_prog C5
    audit_grade_basis C1 last_upd_dt_stmp D""",
)
PROGRAM = SourceTable(
    "ps_acad_prog",
    _PROGRAM_ROW,
    """institution C5 acad_prog C5 prog_status C4 prog_action C4 action_dt D admit_term C4 completion_term C4 campus C5
    adm_appl_nbr C8""",
)
PLAN = SourceTable("ps_acad_plan", f"{_PROGRAM_ROW} acad_plan C10", "plan_sequence I declare_dt D req_term C4")
PROGRAM_SETUP = SourceTable(
    "ps_acad_prog_tbl",
    "institution C5 acad_prog C5 effdt D",
    f"{DESCRIBED} acad_career C4 acad_group C5 acad_org C10 campus C5 cip_code C13",
)
PERSON_SA = SourceTable("ps_person_sa", "emplid C11", "ferpa C1 campus_id C16")
SESSION = SourceTable(
    "ps_session_tbl", f"{TERM.key_fields} session_code C3", "sess_begin_dt D sess_end_dt D census_dt D"
)
RESIDENCY = SourceTable(
    "ps_residency_off",
    "emplid C11 acad_career C4 institution C5 effective_term C4",
    "residency C5 tuition_res C5 residency_dt D state C6 country C3",
)
APPLICATION = SourceTable(
    "ps_adm_appl_data",
    "emplid C11 acad_career C4 stdnt_car_nbr I adm_appl_nbr C8",
    "institution C5 admit_type C3 adm_appl_dt D",
)
DEGREE = SourceTable(
    "ps_acad_degr",
    "emplid C11 stdnt_degr C2",
    """degree C8 institution C5 acad_career C4 completion_term C4 degr_confer_dt D acad_degr_status C1
    degr_status_date D""",
)
DEGREE_PLAN = SourceTable(
    "ps_acad_degr_plan",
    f"{DEGREE.key_fields} acad_plan C10",
    "acad_career C4 stdnt_car_nbr I plan_sequence I acad_degr_status C1",
)
PLAN_SETUP = SourceTable(
    "ps_acad_plan_tbl",
    "institution C5 acad_plan C10 effdt D",
    f"{DESCRIBED} acad_plan_type C3 degree C8 cip_code C13 acad_prog C5",
)

TABLES = (
    *(*people.TABLES, PERSON_SA, APPLICATION, RESIDENCY),
    *(TERM, SESSION, CLASS, CAREER_TERM, ENROLMENT),
    *(PROGRAM, PLAN, PROGRAM_SETUP, PLAN_SETUP, DEGREE, DEGREE_PLAN),
)
