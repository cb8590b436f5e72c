"""Where the table files, macros and tests that come with marq are."""

from pathlib import Path

SHIPPED_FOLDERS = ("sql", "macros", "tests")


def shipped_root() -> Path:
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parent


def shipped_sql() -> Path:
    return shipped_root() / "sql"
