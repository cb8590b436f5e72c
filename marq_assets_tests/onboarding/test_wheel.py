import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.promise
def test_the_demo_runs_from_a_wheel_with_only_its_declared_dependencies(tmp_path):
    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv = (sys.executable, "-m", "uv")
    run(*uv, "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    run(*uv, "venv", "--python", sys.executable, "env")
    run(
        *uv,
        "pip",
        "install",
        "--python",
        "env",
        "--compile-bytecode",
        "-c",
        CHECKOUT / "constraints.txt",
        *tmp_path.glob("*.whl"),
    )
    marq = next((tmp_path / "env").glob("*/marq*"))
    assert "Headcount by year" in run(marq, "demo", "--employees", 40, "--nights", 0)
    assert len(list((tmp_path / "demo/sql").glob("*/*.sql"))) == len(list((CHECKOUT / "sql").glob("*/*.sql")))
    for name in ("macros", "tests"):
        shutil.rmtree(tmp_path / "demo" / name, ignore_errors=True)
    (tmp_path / "demo/marq.shipped.json").unlink()  # as the first release left a project
    assert "macros/peoplesoft.sql" in run(marq, "upgrade", "--project", "demo")
