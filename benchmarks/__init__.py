"""The measurements behind docs/performance.md. They need Linux, PostgreSQL and a quiet machine."""
