"""Where the table files that come with marq are."""

from pathlib import Path


def shipped_sql() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped_sql"
    return in_wheel if in_wheel.is_dir() else package.parent / "sql"
