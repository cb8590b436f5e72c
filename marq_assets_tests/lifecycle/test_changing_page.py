"""Does what docs/changing.md says, block by block."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "changing.md").read_text(encoding="utf-8").partition("## marq plan")[0]
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.DOTALL)
PROGRAMS = {
    "marq": [sys.executable, "-m", "marq_assets.cli"],
    "git": ["git", "-c", "user.name=reader", "-c", "user.email=reader@example.edu"],
}


@pytest.mark.promise
def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MARQ_PROJECT", raising=False)
    commands = 0
    for lead_in, language, text in BLOCK.findall(PAGE):
        if language != "console":
            path = Path(re.fullmatch(r".*`(.+)`:", lead_in)[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text((path.read_text() if lead_in.startswith("Add") else "") + text)
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            (program, *arguments), shown = shlex.split(step.partition("\n")[0]), step.partition("\n")[2]
            commands += 1
            if program == "cd":
                monkeypatch.chdir(*arguments)
                continue
            done = subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True)
            assert done.returncode == ("FAILED" in shown or arguments[0] == "diff"), done.stdout + done.stderr
            assert shown in done.stdout
    assert commands == PAGE.count("\n$ ")
