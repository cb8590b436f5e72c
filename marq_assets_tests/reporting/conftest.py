from typing import NamedTuple

import pytest

from marq_assets.cli.main import main

_LONG = {"test_forget.py", "test_freeze.py", "test_report.py", "test_verify.py"}


def pytest_itemcollected(item):
    """These files play many nights, so `make test` runs them on DuckDB alone."""
    if item.path.name in _LONG and hasattr(item, "callspec") and item.callspec.params.get("site") == "postgres":
        item.add_marker(pytest.mark.slow)


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def marq(capsys):
    """Calls the command line on a site's project."""

    def call(site, *arguments):
        root = site.project.root
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(["--project", str(root), *map(str, arguments)])
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err, printed.err
        return Ended(ended.value.code, *printed)

    return call
