"""The HCM tables."""

from marq_assets.demo.university import people, trees
from marq_assets.demo.university.catalogue import DESCRIBED, SourceTable

JOB = SourceTable(
    "ps_job",
    "emplid C11 empl_rcd I effdt D effseq I",
    """action C3 action_reason C3 action_dt D per_org C3 hr_status C1 empl_status C1 job_indicator C1 poi_type C5
    business_unit C5 company C3 paygroup C3 setid_dept C5 deptid C10 setid_location C5 location C10
    setid_jobcode C5 jobcode C6 position_nbr C8 supervisor_id C11 reports_to C8
    reg_temp C1 full_part_time C1 empl_type C1 empl_class C3 flsa_status C1 union_cd C3 std_hours N6,2 fte N7,6
    setid_salary C5 sal_admin_plan C4 grade C3 step I comp_frequency C5 comprate N18,6 annual_rt N18,3
    hourly_rt N18,6 currency_cd C3 hire_dt D last_hire_dt D termination_dt D last_date_worked D asgn_start_dt D
    asgn_end_dt D job_entry_dt D dept_entry_dt D position_entry_dt D reg_region C5 shift C1
    lastupdoprid C30 lastupddttm TS""",
)
JOB_BACKUP = JOB.backup()
ASSIGNMENT = SourceTable(
    "ps_per_org_asgn",
    "emplid C11 empl_rcd I",
    """per_org C3 org_instance_ern I benefit_rcd_nbr I service_dt D cmpny_seniority_dt D business_title C30
    last_child_upddtm TS""",
)
INSTANCE = SourceTable(
    "ps_per_org_inst", "emplid C11 org_instance_ern I", "per_org C3 poi_type C5 orig_hire_dt D org_inst_srv_dt D"
)
DEPARTMENT = SourceTable(
    "ps_dept_tbl",
    "setid C5 deptid C10 effdt D",
    f"{DESCRIBED} company C3 setid_location C5 location C10 manager_id C11 manager_posn C8 lastupddttm TS",
)
JOBCODE = SourceTable(
    "ps_jobcode_tbl",
    "setid C5 jobcode C6 effdt D",
    f"""{DESCRIBED} job_family C6 job_function C3 sal_admin_plan C4 grade C3 manager_level C2 flsa_status C1
    std_hours N6,2 us_soc_cd C10 lastupddttm TS""",
)
POSITION = SourceTable(
    "ps_position_data",
    "position_nbr C8 effdt D",
    f"""{DESCRIBED} business_unit C5 deptid C10 jobcode C6 location C10 company C3 reports_to C8 posn_status C1
    max_head_count I fte N7,6 lastupddttm TS""",
)
LOCATION = SourceTable(
    "ps_location_tbl",
    "setid C5 location C10 effdt D",
    f"{DESCRIBED} building C10 address1 C55 city C30 state C6 postal C12 country C3 lastupddttm TS",
)
COMPANY = SourceTable("ps_company_tbl", "company C3 effdt D", f"{DESCRIBED} country C3 city C30 state C6")
ACTION = SourceTable(
    "ps_action_tbl", "action C3 effdt D", "eff_status C1 action_descr C50 action_descrshort C10 lastupddttm TS"
)
REASON = SourceTable(
    "ps_actn_reason_tbl", "action C3 action_reason C3 effdt D", f"{DESCRIBED} hr_action_type C1 lastupddttm TS"
)
SET_CONTROL = SourceTable("ps_set_cntrl_rec", "setcntrlvalue C20 recname C15", "rec_group_id C10 setid C5")

TABLES = (
    *people.TABLES,
    *trees.TABLES,
    *(JOB, JOB_BACKUP, ASSIGNMENT, INSTANCE),
    *(DEPARTMENT, JOBCODE, POSITION, LOCATION, COMPANY, ACTION, REASON, SET_CONTROL),
)
