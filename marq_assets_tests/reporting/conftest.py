from typing import NamedTuple

import pytest

from marq_assets.cli.main import main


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
