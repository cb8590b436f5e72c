"""The demo's folder: its settings, and what a second demo may clear out of it."""

import json
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dotenv import set_key

from marq_assets.demo import university
from marq_assets.engine import Engine
from marq_assets.project.errors import ProjectError
from marq_assets.project.project import Project
from marq_assets.project.secrets import without_password
from marq_assets.project.settings import SETTINGS_FILE, Settings, WarehouseSettings, read_settings

_WAREHOUSE_FILE = "warehouse.duckdb"
_OWN_WAREHOUSE = f"duckdb:///{_WAREHOUSE_FILE}"
_SOURCES = {name: f"duckdb:///sources/{name.lower()}.duckdb" for name in university.SOURCES}
_FIRST_LINE = "# Written by `marq demo`, which replaces this file, the sources and the warehouse when it is run again."
_PASSWORD = "WAREHOUSE_PASSWORD"


@dataclass(frozen=True)
class DemoFolder:
    """A demo's project and its sources."""

    root: Path

    @property
    def sources(self) -> Path:
        return self.root / "sources"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    def start_afresh(self, founded: date, warehouse: str | None) -> None:
        if warehouse and warehouse != _OWN_WAREHOUSE:
            self._refuse_loaded(warehouse, founded)
        try:
            self._clear()
            self.root.mkdir(parents=True, exist_ok=True)
            self._write_settings(founded, warehouse or _OWN_WAREHOUSE)
        except OSError as error:
            raise ProjectError(f"The demo cannot be written to {self.root}: {error.strerror}.") from None

    def _refuse_loaded(self, url: str, founded: date) -> None:
        settings = Settings(first_year=founded.year, warehouse=WarehouseSettings(url=url))
        with Engine.open(Project(self.root, settings, {}, {}, {}), read_only=True) as engine:
            if engine.states():
                raise ProjectError("marq has loaded that warehouse before, and leaves it alone. Give an empty one.")

    def _clear(self) -> None:
        """Removes what an earlier demo generated. Table files stay, since someone may have edited them."""
        if self.root.exists() and not self.root.is_dir():
            raise ProjectError(f"{self.root} is a file. Give the demo a folder.")
        if not self.root.exists() or not any(self.root.iterdir()):
            return
        if not self._is_a_demo():
            raise ProjectError(f"{self.root} holds files that are not a demo's. Give a new or empty folder.")
        for folder in (self.sources, self.root / ".marq"):
            if folder.exists():
                shutil.rmtree(folder)
        for name in (_WAREHOUSE_FILE, f"{_WAREHOUSE_FILE}.wal"):
            (self.root / name).unlink(missing_ok=True)

    def _write_settings(self, founded: date, warehouse: str) -> None:
        url, password = without_password(warehouse, f"${{{_PASSWORD}}}")
        parts = [
            f"{_FIRST_LINE}\nfirst_year = {university.first_year(founded)}",
            f"[warehouse]\nurl = {json.dumps(url, ensure_ascii=False)}",
            *(
                f'[sources.{name}]\nurl = "{_SOURCES[name]}"\nschema = "sysadm"\nserves = {json.dumps(systems)}'
                for name, systems in university.SOURCES.items()
            ),
            f"[vars]\npayroll_start = {university.payroll_start(founded)}\n",
        ]
        (self.root / SETTINGS_FILE).write_text("\n\n".join(parts), encoding="utf-8")
        if password:
            set_key(self.root / ".env", _PASSWORD, password)

    def _is_a_demo(self) -> bool:
        """One that was pointed at other sources may hold history that cannot be made again."""
        path = self.root / SETTINGS_FILE
        if not path.is_file() or not path.read_bytes().startswith(_FIRST_LINE.encode()):
            return False
        return all(source.url in _SOURCES.values() for source in read_settings(self.root).sources.values())
