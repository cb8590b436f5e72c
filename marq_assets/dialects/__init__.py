"""DuckDB's SQL, rendered faithfully for other engines or refused by name."""
