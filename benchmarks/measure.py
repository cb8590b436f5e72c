"""What one whole process costs."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Results = dict[str, Any]
MARQ = Path(sys.executable).with_name("marq")


# A child's peak memory starts from its parent's, so a small process stands between.
_BETWEEN = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


def measure(*command: str | Path, cwd: Path | None = None) -> Results:
    """`wire_mib` is all loopback traffic meanwhile."""
    sent, started = _loopback_bytes(), time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", _BETWEEN, *command], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    cpu, peak = done.stdout.split()
    return {
        "wall_s": round(time.perf_counter() - started, 1),
        "cpu_s": round(float(cpu), 1),
        "peak_mib": int(peak) >> 10,
        "wire_mib": round((_loopback_bytes() - sent) / 2**20, 1),
    }


def marq(project: Path, *arguments: str) -> Results:
    return measure(MARQ, *arguments, cwd=project)


def _loopback_bytes() -> int:
    return int(Path("/proc/self/net/dev").read_text().split(" lo:")[1].split()[0])
