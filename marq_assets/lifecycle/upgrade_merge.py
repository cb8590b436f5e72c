"""A three-way merge of one file's text, by git."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from marq_assets.project.errors import ProjectError

_MOST_CONFLICTS = 127  # git's exit status counts them, up to this


def merged(ours: str, base: str, theirs: str) -> str:
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    ours, base = _realigned(ours, base, theirs)
    with TemporaryDirectory() as folder:
        versions = {"yours": ours, "as shipped before": base, "as shipped now": theirs}
        for label, text in versions.items():
            Path(folder, label).write_bytes(text.encode())
        try:
            ended = subprocess.run(["git", "merge-file", "--stdout", *versions], cwd=folder, capture_output=True)
        except OSError:
            raise ProjectError("marq needs git to merge the files that you have edited. Install it.") from None
    if not 0 <= ended.returncode <= _MOST_CONFLICTS:
        raise ProjectError(f"git could not merge a file: {ended.stderr.decode(errors='replace').strip()}")
    return ended.stdout.decode()


def _realigned(ours: str, base: str, theirs: str) -> tuple[str, str]:
    """Where a release only moved a comment along its line, both take that first. Any edit nearby would conflict."""

    def unpadded(line: str) -> str:
        return re.sub(r"""^([^'"]*?(?:(?:'[^']*'|"[^"]*")[^'"]*?)*?) +(?=-- )""", r"\1 ", line)

    new = theirs.split("\n")
    aligned = {unpadded(line): line for line in new}
    untouched = (set(ours.split("\n")) & set(base.split("\n"))) - set(new)

    def realigned(text: str) -> str:
        return "\n".join(aligned.get(unpadded(line), line) if line in untouched else line for line in text.split("\n"))

    return realigned(ours), realigned(base)


def has_conflict(text: str) -> bool:
    return bool(re.search(r"(?ms)^<{7} .*^={7}$.*^>{7} ", text))
