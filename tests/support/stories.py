"""What the tests of operations share."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

from hpctui.schedulers.local.adapter import Local
from hpctui.state import attempt_state
from hpctui.tracking import advancing
from tests.support.waiting import eventually

UNTIL_GO = "until [ -e go ]; do sleep 0.2; done"
LIVE_ONLY = 'squeue() { command squeue "$@" -t PD,R,S,CF,CG; }'
"""A `setup` line: the real squeue, as where the controller forgets a job as soon as it has ended."""
NO_ACCOUNTING = "sacct() { echo 'Slurm accounting storage is disabled' >&2; return 1; }"


def impatient(monkeypatch):
    """Cuts short the times for which hpctui waits before it acts."""
    monkeypatch.setattr(advancing, "SUBMIT_TIMEOUT", 2)
    monkeypatch.setattr(advancing, "OWN_PLAN_SECONDS", 0)
    monkeypatch.setattr(attempt_state, "FOLDER_WRITE_TIMEOUT", 2)


def without_feeder(monkeypatch):
    """Leaves the waiting jobs of `local` to hpctui, as they are on LSF and PBS."""
    monkeypatch.setattr(Local, "list_jobs", "")


def counted(jobs, **keys):
    """A workflow whose tasks each append their name to `ran`, before whatever they were given to run."""
    line = "echo {}${{HPCTUI_INDEX-}} >> ran\n{}"
    jobs = {name: job | {"run": line.format(name, job.get("run", ""))} for name, job in jobs.items()}
    return json.dumps({"jobs": jobs} | keys)


def ran(cluster):
    return Counter(cluster.sh("cat ran 2>/dev/null; true").split())


def once(*names):
    return Counter(names)


def another_machine(monkeypatch, tmp_path):
    """The same settings, with a store that knows nothing, in another current folder."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere" / "state"))
    monkeypatch.chdir(tmp_path / "elsewhere")
    return tmp_path / "elsewhere"


def sbatch_as(body):
    """A `setup` line that stands between hpctui and the real sbatch, which is `real "$@"`. `first` holds once."""
    return f"""real() {{ command sbatch "$@"; }}
first() {{ mkdir first 2>/dev/null; }}
sbatch() {{
[[ $* != *--test-only ]] || {{ real "$@"; return; }}
{body}
}}"""


def unattended(cluster, text, code=0):
    """Submits a workflow, and runs no hpctui until the scheduler has no job of it left. Returns the run's id."""
    run = cluster.submit(text, code=code)
    eventually(
        lambda: not cluster.queued(run),
        timeout=200,
        explain=lambda: cluster.sh("tail -n 9 ran */*/logs/*; true"),
    )
    return run


@contextmanager
def wait_that_says(target, words, code):
    """Runs one `hpctui wait`. The block begins once it has said these words, and must lead it to this exit code."""
    command = [sys.executable, "-m", "hpctui", "wait", target, "--timeout", "120"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(words in line for line in process.stderr)
        yield
        rest = process.stderr.read()
    assert process.returncode == code, rest


def running(cluster, text):
    """Submits a workflow, and returns the run's id once all its tasks run."""
    run = cluster.submit(text)
    eventually(lambda: set(cluster.states(run).values()) == {"running"}, explain=lambda: cluster.states(run))
    return run
