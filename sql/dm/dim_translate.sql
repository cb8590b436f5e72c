/*
kind = "dimension"
description = "One row per version of a PeopleSoft short code. Join to it to spell out a column such as empl_status."
key = ["stage_source", "fieldname", "fieldvalue"]
effective = "effdt"
slice = ["stage_source", "fieldname", "fieldvalue"]
*/
select
    stage_source,                                  -- Source that the row came from
    fieldname,                                     -- Field that holds the code
    fieldvalue,                                    -- The code
    effdt,                                         -- First day on which the row is in force
    blank_to_null(eff_status) as eff_status,       -- A active, I inactive
    blank_to_null(xlatlongname) as xlatlongname,   -- What the code means
    blank_to_null(xlatshortname) as xlatshortname  -- The same, in short
from ps.psxlatitem
