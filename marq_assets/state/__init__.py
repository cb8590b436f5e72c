"""The etl schema: load log, table states, error rows, check results and the format version."""
