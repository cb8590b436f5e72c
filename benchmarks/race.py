"""marq against dbt and dlt. They and their workload are in shared/benchmark, beside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import MARQ, Results

PEERS = Path(__file__).parents[2] / "shared" / "benchmark"
_ROWS = 5_000_000


def by_checksum(folder: Path, scale: float) -> Results:
    return _race(PEERS, folder, scale, "dbt,scan,marq", repeat=3) if _has_peers() else {}


def against_dlt(folder: Path, scale: float) -> Results:
    """Once is enough for the slower peer, and for the floor that keeps no history."""
    return _race(PEERS, folder, scale, "dlt,copy,marq") if _has_peers() else {}


def by_keys(folder: Path, scale: float) -> Results:
    """The same race in a copy whose night has no unstamped update, since `keys` does not claim to find those."""
    if not _has_peers():
        return {}
    copy = shutil.copytree(PEERS, folder / "peers", copy_function=shutil.copyfile)
    _replace(copy / "night.sql", "lot between 14 and 15", "false")
    _replace(copy / "peers/marq/sql/ps/ps_job.sql", 'kind = "stage"', 'kind = "stage"\ncompare = "keys"')
    return _race(copy, folder, scale, "dbt,marq")


def _has_peers() -> bool:
    if not (found := (PEERS / "race.py").exists() and bool(shutil.which("uv"))):
        print("The race is skipped: it needs uv, and the peers in ../shared/benchmark.", file=sys.stderr)
    return found


def _replace(path: Path, old: str, new: str) -> None:
    before, found, after = path.read_text().partition(old)
    if not found:
        sys.exit(f"{path.name} no longer holds `{old}`.")
    path.write_text(before + new + after)


def _race(peers: Path, folder: Path, scale: float, contenders: str, repeat: int = 1) -> Results:
    rows, report = int(_ROWS * scale), folder / "race.json"
    options = ["--rows", str(rows), "--marq", str(MARQ), "--only", contenders, "--json", str(report)]
    options += ["--repeat", str(repeat)]
    subprocess.run(["uv", "run", "--no-project", str(peers / "race.py"), *options], check=True)
    raced = json.loads(report.read_text())
    figures = {name: contender["median"] for name, contender in raced["contenders"].items()}
    seconds = {
        name: {phase: " ".join(f"{run['wall_s']:.1f}" for run in runs) for phase, runs in contender["runs"].items()}
        for name, contender in raced["contenders"].items()
    }
    peer = contenders.partition(",")[0]
    ratios = {
        phase: {peer if name == "fastest_peer" else name: ratio for name, ratio in others.items()}
        for phase, others in raced["ratios"].items()
    }
    return {"rows": rows, "figures": figures, "each_wall_s": seconds, "ratios": ratios}
