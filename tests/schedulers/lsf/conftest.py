import getpass
import os
import re
import subprocess

import pytest

from tests.schedulers.lsf import invented
from tests.support.cluster import Cluster
from tests.support.replay import StandIns, recorded, reply

COMMANDS = "bsub bjobs bhist bkill bstop bresume bmod bpeek bqueues bparams bhosts lshosts lsload".split()


class Replayed(Cluster):
    """An LSF on this machine that only answers as it is told, and whose jobs run when the test runs them."""

    def start(self, monkeypatch):
        self.commands = StandIns(self.folder, monkeypatch, COMMANDS, reading=["bsub"])
        self.answer, self.calls = self.commands.answer, self.commands.calls
        self.answer("bsub", *map(invented.accepted, range(501, 520)))
        self.answer("bjobs", recorded("openlava/empty-bjobs-a"))
        self.answer("bhist", recorded("openlava/bhist-unknown"))
        self.answer("bparams", reply("MAX_JOB_ARRAY_SIZE = 1000\n"))
        return self

    def as_openlava(self, *replies):
        """The recordings' user becomes the one who runs the test. Those of -UF are as -l, but not folded."""
        self.answer("bjobs -o", recorded("openlava/bjobs-o"))
        self.answer("bjobs -l", self.own(*replies))

    def own(self, *replies):
        return reply("".join(each.text for each in replies).replace("pbsuser", getpass.getuser()))

    def row(self, jobid, stat, **fields):
        """An invented row for a job that was submitted here."""
        command = invented.as_command(self.script(jobid))
        return invented.row(jobid, stat, user=getpass.getuser(), sub_cwd=self.workdir, command=command, **fields)

    def script(self, jobid):
        return self.calls("bsub")[jobid - 501].stdin

    def conditions(self):
        return [call.argv[2] if "-w" in call.argv else None for call in self.calls("bsub")]

    def slots(self, jobid):
        array = re.search(r'#BSUB -J "[^\[]*\[([0-9]+)-([0-9]+)\]', self.script(jobid))
        return range(int(array[1]), int(array[2]) + 1) if array else [0]

    def execute(self, jobid, slot=0, **variables):
        """Runs what bsub was given, from a spool file and with LSF's variables, and returns the exit code."""
        (spooled := self.folder / "spooled").write_text(self.script(jobid))
        variables |= {"LS_SUBCWD": self.workdir, "LSB_JOBID": str(jobid), "LSB_JOBINDEX": str(slot)}
        environment = os.environ | self.calls("bsub")[jobid - 501].env | variables
        return subprocess.run(["bash", spooled], cwd="/", env=environment, capture_output=True).returncode


@pytest.fixture
def lsf(tmp_path, monkeypatch):
    return Replayed("lsf", tmp_path).start(monkeypatch)
