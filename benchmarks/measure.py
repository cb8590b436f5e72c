"""What one whole process costs."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

Results = dict[str, Any]
MARQ = Path(sys.executable).with_name("marq")


def measure(*command: str | Path, cwd: Path | None = None) -> Results:
    """`wire_mib` is all loopback traffic meanwhile."""
    with TemporaryFile("w+") as output:
        sent, started = _loopback_bytes(), time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    return {
        "wall_s": round(wall, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mib": usage.ru_maxrss >> 10,
        "wire_mib": round((_loopback_bytes() - sent) / 2**20, 1),
    }


def marq(project: Path, *arguments: str) -> Results:
    return measure(MARQ, *arguments, cwd=project)


def _loopback_bytes() -> int:
    return int(Path("/proc/self/net/dev").read_text().split(" lo:")[1].split()[0])
