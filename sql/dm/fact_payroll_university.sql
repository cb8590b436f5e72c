/*
kind = "view"
description = "The rows of dm.fact_payroll for one legal entity, to be granted on their own."

[vars]
university_company = "UNV"
*/
select *
from dm.fact_payroll
where company = $university_company
