"""Does what docs/changing.md says, block by block."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from marq_assets.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs" / "changing.md").read_text(encoding="utf-8")
WALK = PAGE[PAGE.index("## One change") : PAGE.index("## marq plan")]
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.DOTALL)
GIT = ["git", "-c", "user.name=reader", "-c", "user.email=reader@example.edu", "-c", "commit.gpgsign=false"]


@pytest.mark.promise
def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MARQ_PROJECT", raising=False)
    commands = 0
    for lead_in, language, text in BLOCK.findall(WALK):
        if language != "console":
            path = Path(re.fullmatch(r".*`(.+)`:", lead_in)[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text((path.read_text() if lead_in.startswith("Add") else "") + text)
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            (program, *arguments), shown = shlex.split(step.partition("\n")[0]), step.partition("\n")[2]
            commands += 1
            if program == "cd":
                monkeypatch.chdir(*arguments)
            elif program == "git":
                subprocess.run([*GIT, *arguments], capture_output=True, check=True)
            else:
                with pytest.raises(SystemExit) as ended:
                    main(arguments)
                printed = capsys.readouterr()
                assert ended.value.code == ("FAILED" in shown or arguments[0] == "diff"), printed
                assert shown in printed.out
    assert commands == WALK.count("\n$ ")
