"""The selftest's own table files."""

from pathlib import Path

SCHEMA = "trial"


def write_table(folder: Path, name: str, header: str, select: str) -> Path:
    path = folder / "sql" / SCHEMA / f"{name}.sql"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"/*\n{header}\n*/\n{select}\n", encoding="utf-8")
    return path
