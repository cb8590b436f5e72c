"""`marq init`."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from jinja2 import Environment, PackageLoader

from marq_assets.onboarding.new_files import write_new
from marq_assets.project.errors import ProjectError
from marq_assets.project.settings import SETTINGS_FILE
from marq_assets.project.shipped import RECORD_FILE, record_of, shipped_files

_YEARS_OF_HISTORY = 10


@dataclass(frozen=True)
class NewProject:
    tables: int
    kept: list[str]  # files that were there already


def create_project(root: Path, *, empty: bool) -> NewProject:
    if (root / SETTINGS_FILE).is_file():
        raise ProjectError(f"{root} is a project already: it has a {SETTINGS_FILE}. Choose another folder.")
    return write_project_files(root, empty=empty)


def write_project_files(root: Path, *, empty: bool) -> NewProject:
    """Those that are not there yet."""
    templates = Environment(loader=PackageLoader(__package__), keep_trailing_newline=True)
    first_year = date.today().year - _YEARS_OF_HISTORY
    shipped = {} if empty else shipped_files()
    files = shipped | {RECORD_FILE: record_of(shipped)}
    # The settings come last, so that an interrupted call can be repeated.
    for name in ("workspace.yaml", ".env.example", ".gitignore", SETTINGS_FILE):
        files[name] = templates.get_template(f"{name}.jinja").render(first_year=first_year)
    kept = [name for name, text in files.items() if not write_new(root / name, text)]
    (root / "sql").mkdir(exist_ok=True)
    return NewProject(sum(name.startswith("sql/") for name in shipped), kept)
