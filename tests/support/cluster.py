"""A cluster as a test's user has it: settings that name it, a workdir of its own, and the commands."""

import json
import shlex
import subprocess
import textwrap
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from click.testing import CliRunner

from hpctui.cli.main import main
from hpctui.files.settings import config_path
from hpctui.schedulers.local.adapter import Local
from tests.support.node import Node
from tests.support.waiting import eventually

LIVE_JOBS = {
    "local": Local.list_jobs,
    "slurm": "squeue --me -hr -o '%i %o'",
    "htcondor": "condor_q -af ClusterId HpctuiScript",
    "gridengine": "qstat >/dev/null && { qstat -j '*' | grep ^script_file; true; }",
}


def hpctui(*arguments, code=0):
    """Runs a command, checks its exit code unless that is None, and returns click's result."""
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert "unexpected error" not in result.stderr, Path(result.stderr.split()[-1]).read_text()
    assert code in (None, result.exit_code), f"exit code {result.exit_code}\n{result.output}"
    return result


@dataclass
class Cluster:
    scheduler: str
    folder: Path
    node: Node | None = None
    settings: dict = field(default_factory=dict)
    user: str = "alice"
    name = "test"

    def __post_init__(self):
        self.workdir = f"/home/{self.user}/w {uuid.uuid4().hex[:8]}" if self.node else str(self.folder / "work dir")
        remote = {"host": f"{self.user}@{self.node.host}", "ssh_config": str(self.node.ssh_config)} if self.node else {}
        self.configure(**{"scheduler": self.scheduler, "workdir": self.workdir, "poll": "2s"} | remote | self.settings)

    def configure(self, **settings):
        self.settings |= settings
        config_path(None).parent.mkdir(parents=True, exist_ok=True)
        config_path(None).write_text(yaml.safe_dump({"clusters": {self.name: self.settings}}))

    def sh(self, script):
        """Runs bash text in the workdir, without hpctui."""
        script = f"mkdir -p {shlex.quote(self.workdir)} && cd {shlex.quote(self.workdir)} || exit\n{script}"
        if self.node:
            return self.node.ssh(script, self.user)
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout

    def files(self):
        return set(self.sh("find . -type f -printf '%P\\n'").splitlines())

    def write(self, text, name="flow.yaml"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))
        return self.folder / name

    def submit(self, text, code=0):
        return hpctui("submit", self.write(text), code=code).stdout.strip()

    def finish(self, text, code=0):
        """Submits, waits for the end, and returns the run's id."""
        run = self.submit(text)
        hpctui("wait", run, "--timeout", "180", code=code)
        return run

    def jobs(self, target):
        """The JSON jobs, by `name` or `name[index]`."""
        jobs = json.loads(hpctui("status", target, "--json").stdout)
        return {job["name"] + ("" if job["index"] is None else f"[{job['index']}]"): job for job in jobs}

    def states(self, target):
        return {name: job["state"] for name, job in self.jobs(target).items()}

    def reaches(self, target, states):
        eventually(lambda: states.items() <= self.states(target).items(), explain=lambda: self.states(target))

    def queued(self, *runs):
        """The scheduler's own lines on the live jobs of these runs. The queue of `local` is the test's own."""
        lines = self.sh(LIVE_JOBS[self.scheduler]).splitlines()
        return [line for line in lines if not self.node or any(f"/{run}/" in line for run in runs)]

    def cancel_all(self):
        runs = self.sh('shopt -s nullglob; for run in {.,*}/hpctui-runs/*/; do basename "$run"; done').split()
        if runs and self.queued(*runs):
            hpctui("cancel", *runs, code=None)
