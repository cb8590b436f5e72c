-- PeopleSoft stores one blank where other systems store NULL.
create macro blank_to_null(value) as nullif(value, ' ');
