"""Database sources. Each engine has a spelling, which needs no driver, and a session, which imports one."""
