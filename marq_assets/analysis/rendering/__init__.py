"""One SQL for every engine: DuckDB's, rendered so that it means the same elsewhere, or refused by name."""
