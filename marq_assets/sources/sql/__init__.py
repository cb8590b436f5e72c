"""Reading a staged table from any database that speaks SQL."""
