"""A testbed node with hpctui and its peers installed on it, and held jobs in its queue."""

import importlib.metadata
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.benchmarks.relay import Relay
from tests.benchmarks.terminal import Terminal, gated
from tests.support.node import SCRIPT

ROOT = Path(__file__).parents[2]
PEERS = ["turm==0.17.0", "lazyslurm-py==0.3.0"]
PROGRAMS = {
    "hpctui": "python3 -m hpctui",
    "turm": "/opt/bench/bin/turm --me",
    "lazyslurm": "python3 -m lazyslurm --no-live",  # or it logs in to the compute nodes
}
# The testbed schedules every second, to keep tests short. With 100,000 jobs that would take a core from the programs.
# Its shortcuts for logins go too.
_TUNE = """
rm /etc/ssh/sshd_config.d/quick.conf; kill -HUP "$(cat /run/sshd.pid)"; mv /etc/modules.sh /etc/profile.d
sed -i /^SchedulerParameters=/d /etc/slurm/slurm.conf
scontrol reconfigure
condor_off -master
/etc/init.d/gridengine-exec stop; /etc/init.d/gridengine-master stop
for n in {0..9}; do mkdir -p /var/spool/slurmctld/hash.$n && mount -t tmpfs tmpfs $_; done
echo 'clusters: {here: {scheduler: slurm}}' >/opt/bench/config.yaml
"""


class Bench:
    """The held jobs are alice's. What would add to her queue is done as bob."""

    def __init__(self, node, folder):
        self.node, self.folder = node, folder

    def install(self):
        """The peers and the dependencies go in once, and this checkout's hpctui every time."""
        if not self.node.root("ls /opt").strip():
            version = self.node.root("python3 -V").split()[1]
            needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
            subprocess.run(
                [*pip, "--python-version", version, "--target", self.folder / "site", *needs, *PEERS], check=True
            )
            self._copy(self.folder / "site", ".")
            self.node.root(_TUNE)
        self._copy(ROOT / "tui", "hpctui")
        about = importlib.metadata.distribution("hpctui")
        (self.folder / "hpctui-0.dist-info").mkdir(exist_ok=True)
        for name in ("METADATA", "entry_points.txt"):
            (self.folder / "hpctui-0.dist-info" / name).write_text(about.read_text(name) or "Name: hpctui")
        self._copy(self.folder, "hpctui-0.dist-info")
        self._copy(Path(__file__).parent, "hold_jobs.py")
        self.node.root("python3 -m compileall -q /opt/bench")

    def _copy(self, folder, name):
        archive = subprocess.run(["tar", "-chC", folder, name], capture_output=True, check=True).stdout
        unpack = [SCRIPT, "root", self.node.host, "sh", "-c", "mkdir -p /opt/bench && tar -xC /opt/bench"]
        subprocess.run(unpack, input=archive, check=True)

    def fill(self, jobs):
        held = int(self.sh("squeue --me -h -t pending -o %i | wc -l"))
        assert held <= jobs, f"the node already has {held} jobs"
        if held < jobs:
            self.sh(f"python3 -m hold_jobs {held + 1} {jobs}")
            # Accounting takes a while to catch up, and would compete for the cores.
            self.sh("until sdiag | grep -q 'DBD Agent queue size: *0$'; do sleep 1; done")

    def as_user(self, user, script):
        settings = (
            f"HOME=/home/{user} USER={user} LANG=C.UTF-8 PYTHONPATH=/opt/bench HPCTUI_CONFIG=/opt/bench/config.yaml"
        )
        become = f"setpriv --reuid {user} --regid {user} --clear-groups env -C /home/{user} {settings}"
        return [str(SCRIPT), "root", self.node.host, *become.split(), "bash", "-c", script]

    def sh(self, script, user="alice", stdin=""):
        command = self.as_user(user, f"set -e\n{script}")
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout

    def seconds(self, script, user="alice"):
        """Timed on the node."""
        began, ended = self.sh(f"echo $EPOCHREALTIME; {{ {script}\n}} >/dev/null; echo $EPOCHREALTIME", user).split()
        return float(ended) - float(began)

    def launch(self, program, user="alice"):
        return Terminal(self.as_user(user, gated(PROGRAMS[program])))

    def requests(self, kind=r"\w+"):
        """How many the controller has had, apart from those that ask this."""
        counts = re.findall(rf"REQUEST_({kind}) .*count:(\d+)", self.node.root("sdiag"))
        return sum(int(count) for name, count in counts if name != "STATS_INFO")

    def laptop(self, round_trip=0.0):
        """A relay, and the command that runs hpctui on this machine, for bob, through it."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        relay = Relay(self.node, folder, round_trip)
        cluster = f"host: bob@{self.node.host}, ssh_config: {relay.ssh_config}, scheduler: slurm"
        (folder / "config.yaml").write_text(f"clusters: {{far: {{{cluster}}}}}")
        places = f"HPCTUI_CONFIG={folder}/config.yaml XDG_STATE_HOME={folder} PYTHONPYCACHEPREFIX={self.folder}/pyc"
        return relay, f"env -u PYTHONDONTWRITEBYTECODE {places} {sys.executable} -m hpctui"
