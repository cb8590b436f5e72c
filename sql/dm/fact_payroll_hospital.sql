/*
kind = "view"
description = "The rows of dm.fact_payroll for a second legal entity, to be granted on their own."

[vars]
hospital_company = "HSP"
*/
select *
from dm.fact_payroll
where company = $hospital_company
