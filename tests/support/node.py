"""A running testbed node, as tests see it."""

import os
import socket
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "testbed" / "testbed"
CONTROLLERS = {"slurm": "$(cat /run/slurmctld.pid)", "htcondor": "$(pgrep -x condor_schedd)"}


@dataclass(frozen=True)
class Node:
    ssh_config: Path

    @property
    def host(self):
        return self.ssh_config.parent.name

    def ssh(self, script, user="alice", check=True):
        """Runs bash text in a login shell there, without hpctui, and returns its output.

        The calls of one process share a connection. It is not in the ssh_config, so hpctui still logs in by itself.
        """
        master = [
            "-S",
            self.ssh_config.with_name(f"{user}.{os.getpid()}"),
            "-oControlMaster=auto",
            "-oControlPersist=600",
        ]
        command = ["ssh", "-F", self.ssh_config, *master, "-l", user, self.host, "bash -l -s"]
        return _output(command, script, check)

    def root(self, script, check=True):
        return _output([SCRIPT, "root", self.host, "bash", "-s"], script, check)

    @contextmanager
    def frozen(self, scheduler):
        self.root(f"kill -STOP {CONTROLLERS[scheduler]}")
        try:
            yield
        finally:
            self.root(f"kill -CONT {CONTROLLERS[scheduler]}")

    def restart_slurm(self):
        """Restarts slurmctld, even a frozen or dead one, with its jobs. Returns once it answers."""
        _output([SCRIPT, "restart-slurm", self.host], "", check=True)

    def restart_schedd(self):
        """Restarts HTCondor's schedd, even a frozen one, with its jobs. Returns once it answers."""
        _output([SCRIPT, "restart-schedd", self.host], "", check=True)

    def reset_job_ids(self):
        """Cancels Slurm's jobs and makes the next id 1. Accounting keeps the older records."""
        _output([SCRIPT, "reset-job-ids", self.host], "", check=True)


def _output(command, script, check):
    done = subprocess.run(command, input=script, capture_output=True, text=True, errors="replace", timeout=120)
    assert not (check and done.returncode), f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


@contextmanager
def started(network_home=False):
    """A fresh node on a free port of this machine. With `network_home`, hosts see each other's changes late."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    name = f"t{uuid.uuid4().hex[:8]}"
    command = [SCRIPT, "up", name, str(port), *(["--network-home"] if network_home else [])]
    try:
        up = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        yield Node(Path(up.stdout.strip()))
    finally:
        subprocess.run([SCRIPT, "down", name], check=True)


def shared():
    """The node that `make test` started, if it could."""
    config = os.environ.get("HPCTUI_TESTBED")
    return Node(Path(config)) if config else None
