"""Job actions, their reasons, and the status that each sets."""

from marq_assets.demo.university.people import codes

ACTIONS = codes(
    """HIR Hire, REH Rehire, ADL Additional Job, ADD Add Contingent Worker, POI Add Person of Interest,
    COM Completion, XFR Transfer, PRO Promotion, DEM Demotion, PAY Pay Rate Change, DTA Data Change,
    POS Position Change, JRC Job Reclassification, LOA Leave of Absence, PLA Paid Leave of Absence,
    RFL Return from Leave, SWB Short Work Break, RWB Return from Work Break, LOF Layoff, TER Termination,
    TWP Terminated With Pay, RET Retirement"""
)

# RES and REO each mean two things, by action.
REASONS = {
    "HIR": "NEW New Position, REP Replacement, CNV Conversion",
    "REH": "REH Rehire",
    "ADL": "ADL Additional Job",
    "COM": "END End of Assignment",
    "XFR": "EER Employee Request, REO Reorganization",
    "PRO": "NCP Normal Career Progression",
    "DEM": "VOL Voluntary",
    "PAY": "MER Merit, EQU Equity Adjustment",
    "DTA": "CNV Conversion, COR Correction, FTE Change of Hours",
    "POS": "UPD Position Data Update",
    "JRC": "JRC Job Reclassification",
    "LOA": "FML Family and Medical Leave",
    "PLA": "RES Research Leave, PAR Parental Leave",
    "RFL": "RFL Return from Leave",
    "SWB": "SUM Summer Break",
    "TER": """RES Resignation, JOB Took Another Job, END End of Appointment, PER Performance,
        REO Position Eliminated, CNV Conversion""",
    "TWP": "SEV Severance",
    "RET": "RET Retirement",
}
VOLUNTARY = ("TER/RES", "TER/JOB", "RET/RET")
INVOLUNTARY = ("TER/END", "TER/PER", "TER/REO", "TWP/SEV", "COM/END")
WAYS_TO_LEAVE = {"TER/RES": 35, "TER/JOB": 22, "RET/RET": 14, "TER/END": 16, "TER/PER": 6, "TER/REO": 5, "TER/ ": 2}

# Any other action carries the status forward.
STATUS_AFTER = {
    **dict.fromkeys(("HIR", "REH", "ADL", "ADD", "POI", "RFL", "RWB"), "A"),
    "LOA": "L",
    "PLA": "P",
    "SWB": "W",
    "TER": "T",
    "COM": "T",
    "TWP": "U",
    "RET": "R",
}
ACTIVE_STATUSES = ("A", "L", "P", "S", "W")
CLERKS = ("HRADMIN", "MLOPEZ", "TVANG", "KOLSON", "WORKFLOW")
