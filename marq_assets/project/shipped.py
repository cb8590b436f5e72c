"""The table files, macros and tests that come with marq, and a project's record of the ones that it started from."""

import json
import lzma
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from marq_assets.project.declaration import read_text
from marq_assets.project.errors import ProjectError

SHIPPED_FOLDERS = ("sql", "macros", "tests")
RECORD_FILE = "marq.shipped.json"
_ABOUT = "The shipped files as marq last gave them, for `marq upgrade`. Keep this in version control. Do not edit it."


def shipped_root() -> Path:
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parent


def shipped_sql() -> Path:
    return shipped_root() / "sql"


def shipped_files(root: Path | None = None) -> dict[str, str]:
    """Each file's text, by its path in a project."""
    root = root or shipped_root()
    paths = (path for folder in SHIPPED_FOLDERS for path in sorted((root / folder).rglob("*")))
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.suffix in (".sql", ".toml")
    }


def record_of(files: Mapping[str, str]) -> str:
    """The text of the record, with one line to a file."""
    return json.dumps({"about": _ABOUT, "files": dict(sorted(files.items()))}, indent=1, ensure_ascii=False) + "\n"


def recorded_files(root: Path) -> dict[str, str] | None:
    """None for a project that has no record."""
    if not (root / RECORD_FILE).exists():
        return None
    try:
        return _files_in(read_text(root / RECORD_FILE, RECORD_FILE))
    except (ValueError, LookupError, TypeError):
        raise ProjectError(f"{RECORD_FILE} is damaged. Restore it from version control.") from None


def first_release_files() -> dict[str, str]:
    """That release wrote no record, so the one that it would have written comes with marq."""
    return _files_in(lzma.decompress(Path(__file__).with_name("first_release.json.xz").read_bytes()).decode())


def _files_in(record: str) -> dict[str, str]:
    return TypeAdapter(dict[str, str]).validate_python(json.loads(record)["files"])
