"""The table files, macros and tests that come with marq, and a project's record of the ones that it started from."""

import json
from collections.abc import Mapping
from pathlib import Path

SHIPPED_FOLDERS = ("sql", "macros", "tests")
RECORD_FILE = "marq.shipped.json"
_ABOUT = "The shipped files as marq last gave them, for `marq upgrade`. Keep this in version control. Do not edit it."


def shipped_root() -> Path:
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parent


def shipped_sql() -> Path:
    return shipped_root() / "sql"


def shipped_files() -> dict[str, str]:
    """Each file's text, by its path in a project."""
    root = shipped_root()
    paths = (path for folder in SHIPPED_FOLDERS for path in sorted((root / folder).rglob("*")))
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.suffix in (".sql", ".toml")
    }


def record_of(files: Mapping[str, str]) -> str:
    """The text of the record, with one line to a file."""
    return json.dumps({"about": _ABOUT, "files": dict(sorted(files.items()))}, indent=1, ensure_ascii=False) + "\n"
