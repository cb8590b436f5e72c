import json
import os
import shutil
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple
from unittest import mock

import dagster as dg
import pytest

from marq_assets.cli.main import main
from marq_assets_tests.orchestration.payroll import Payroll


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    def by_table(self):
        return {row["table"]: row for row in json.loads(self.out)}


@pytest.fixture(autouse=True)
def _own_environment():
    """A run sets DAGSTER_HOME and MARQ_PROJECT."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def payroll(tmp_path):
    return Payroll(tmp_path)


@pytest.fixture(scope="session")
def _first_load(tmp_path_factory):
    site = Payroll(tmp_path_factory.mktemp("payroll"))
    site.load()
    return site


@pytest.fixture
def loaded(_first_load, tmp_path):
    site = deepcopy(_first_load)
    site.root = shutil.copytree(site.root, tmp_path / "payroll")
    return site


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as ephemeral:
        yield ephemeral


@pytest.fixture
def marq(capsys):
    def call(site, *arguments):
        with pytest.raises(SystemExit) as ended:
            main(["--project", str(site.project.root), *map(str, arguments)])
        result = Ended(ended.value.code, *capsys.readouterr())
        assert "Traceback" not in result.out + result.err, result.out + result.err
        return result

    return call


@pytest.fixture
def webhook():
    """A server on loopback that keeps what is posted to it, and answers with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts += [message] if server.status == 200 else []
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hook"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
