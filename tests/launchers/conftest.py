import os
import subprocess
from types import SimpleNamespace

import pytest

from hpctui.launchers.launch import launch
from hpctui.model.site import Site

STAND_INS = ["srun", "ibrun", "aprun", "mpirun", "mpiexec", "mpiexec.hydra", "jsrun", "jswait", "app", "time", "A=b"]
# Records its name and arguments; a host file is recorded as its lines, joined by commas.
RECORDER = """#!/bin/bash
words=("${0##*/}")
for word; do
  [ "${words[-1]}" != --hostfile ] || word=$(paste -sd, "$word")
  words+=("$word")
done
printf '%s\\0' "${words[@]}" > "$CALLS/$$"
"""


@pytest.fixture
def script_of():
    return lambda spec, site: "\n".join(
        ["#!/bin/bash", "set -e -o pipefail", "work() {", *launch(spec, site), "}", "work\n"]
    )


@pytest.fixture
def run(tmp_path, script_of):
    """Runs a job's lines under bash, with stand-ins for the launchers and for `app`."""
    for folder in ("bin", "calls", "tmp"):
        (tmp_path / folder).mkdir()
    for name in STAND_INS:
        (tmp_path / "bin" / name).write_text(RECORDER)
        (tmp_path / "bin" / name).chmod(0o755)

    def run(spec, site=None, **variables):
        env = {
            "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
            "CALLS": f"{tmp_path}/calls",
            "TMPDIR": f"{tmp_path}/tmp",
        }
        command = ["bash", "-c", script_of(spec, site or Site())]
        done = subprocess.run(command, cwd=tmp_path, env=env | variables, capture_output=True, text=True, timeout=60)
        calls = sorted(path.read_bytes().decode().split("\0")[:-1] for path in (tmp_path / "calls").iterdir())
        lines = [" ".join(call) for call in calls]
        return SimpleNamespace(code=done.returncode, stderr=done.stderr, calls=calls, lines=lines)

    return run
