import duckdb
import pytest

from marq_assets.cli.main import main
from marq_assets.project.loader import load_project

SETTINGS = """
first_year = 2020
[warehouse]
url = "{warehouse}"
[sources.PS]
url = "{source}"
schema = "sysadm"
serves = ["hcm"]
"""


class Site:
    """A project with one source, driven through the command line."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys
        root.mkdir()
        self.configure()

    def configure(self, source="duckdb:///source.duckdb", warehouse="duckdb:///warehouse.duckdb", more=""):
        self.write("marq.toml", SETTINGS.format(source=source, warehouse=warehouse) + more)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def at_source(self, sql):
        with duckdb.connect(self.root / "source.duckdb") as connection:
            connection.execute(f"create schema if not exists sysadm; use sysadm; {sql}")

    def marq(self, *arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--project", str(self.root)])
        printed = "".join(self._capsys.readouterr())
        assert (ended.value.code, "Traceback" in printed) == (status, False), printed
        return printed

    def table(self, name):
        return load_project(self.root).table(name)


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path / "site", capsys)
