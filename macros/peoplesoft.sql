-- PeopleSoft stores one blank where other systems store NULL.
create macro blank_to_null(value) as nullif(value, ' ');

-- 1 or 0. A condition that is unknown gives 0.
create macro one_if(holds) as case when holds then 1 else 0 end;
