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


def has_conflict(text: str) -> bool:
    return bool(re.search(r"(?ms)^<{7} .*^={7}$.*^>{7} ", text))
