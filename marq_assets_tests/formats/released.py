"""Earlier releases of marq, taken from this repository's history and run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = ["1d41aaa"]
REPOSITORY = Path(__file__).parents[2]


def release(commit, folder):
    """A function that runs that release's command line, and gives what it prints."""
    archive = subprocess.run(["git", "archive", commit, "marq_assets", "sql"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout's history has no commit {commit}.")
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)

    def marq(*arguments):
        command = [sys.executable, "-m", "marq_assets.cli", *map(str, arguments)]
        ended = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True)
        assert ended.returncode == 0, ended.stderr.decode()
        return ended.stdout.decode()

    return marq
