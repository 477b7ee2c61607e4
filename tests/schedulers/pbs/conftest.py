import getpass
import os
import re
import subprocess
import time

import pytest

from tests.schedulers.pbs import replies
from tests.support.cluster import Cluster
from tests.support.replay import StandIns, reply

COMMANDS = "qsub qstat qselect qdel qhold qrls qalter qmove pbsnodes".split()


class Replayed(Cluster):
    """A PBS or Torque on this machine that only answers as it is told, and whose jobs run when the test runs them."""

    def start(self, monkeypatch):
        self.commands = StandIns(self.folder, monkeypatch, COMMANDS)
        self.answer, self.calls = self.commands.answer, self.commands.calls
        self.answer("q(select|stat|del|hold|rls|alter|move)", reply())
        self.ids = {}
        return self

    def accepts(self, **ids):
        """The ids that qsub is to give the jobs with these tokens; `a_try2` stands for `a.try2`."""
        for token, job_id in ids.items():
            self.accepted_at = time.asctime(time.gmtime())
            self.ids[token.replace("_", ".")] = job_id
            self.answer(rf"qsub .*/{token.replace('_', '[.]')}\.sh", reply(f"{job_id}.pbs01.example.org\n"))

    def qsub(self, token):
        return next(call.argv for call in self.calls("qsub") if call.argv[-1].endswith(f"/{token}.sh"))

    def depend(self, token):
        return "".join(self.qsub(token)[2:-1]).removeprefix("depend=")

    def lists(self, jobs):
        """Makes these jobs the queue, as jobs of the user who runs the test."""
        jobs = {job_id: job | {"Job_Owner": f"{getpass.getuser()}@pbs01"} for job_id, job in jobs.items()}
        if self.scheduler == "torque":
            self.answer("qstat -f", replies.xml(jobs))
            return
        live = {job_id: job for job_id, job in jobs.items() if job["job_state"] != "F"}
        self.answer("qstat -E -x", reply(replies.dsv(jobs)))
        self.answer("qstat (-E )?-f", reply(replies.dsv(live)))
        self.answer("qselect", reply("".join(f"{each}\n" for each in live if not re.search(r"\[[0-9]", each))))

    def recorded_as(self, token, name, **changes):
        """The first job of a recorded case, with its tasks, as if it were this job of ours, a moment ago."""
        jobs = replies.jobs_of(name)
        old, new = (re.match("[0-9]+", each)[0] for each in (next(iter(jobs)), self.ids[token]))
        now = time.asctime(time.gmtime())
        ours = {"Submit_arguments": " ".join(self.qsub(token)[1:]), "Variable_List": {"PBS_O_WORKDIR": self.workdir}}
        ours |= dict.fromkeys(["stime", "mtime", "obittime"], now) | {"ctime": self.accepted_at}
        return {
            job_id.replace(old, new, 1): {key: ours.get(key, value) for key, value in job.items()} | changes
            for job_id, job in jobs.items()
            if re.match(rf"{old}\b", job_id)
        }

    def execute(self, token, slot=None, **from_directives):
        """Runs a job as the scheduler does: from the home folder, with none of the submitter's environment."""
        job_id = self.ids[token].replace("[]", f"[{slot}]")
        variables = {"PATH": os.defpath, "PBS_O_WORKDIR": self.workdir, "PBS_JOBID": f"{job_id}.pbs01.example.org"}
        variables |= {"TMPDIR": "/var/tmp", "PBS_NODEFILE": "/dev/null"} | from_directives
        if slot is not None:
            variables["PBS_ARRAYID" if self.scheduler == "torque" else "PBS_ARRAY_INDEX"] = str(slot)
        script = f"{self.workdir}/{self.qsub(token)[-1]}"
        return subprocess.run(["bash", script], cwd="/", env=variables, capture_output=True).returncode


@pytest.fixture
def pbs(tmp_path, monkeypatch):
    return Replayed("pbs", tmp_path).start(monkeypatch)


@pytest.fixture
def torque(tmp_path, monkeypatch):
    return Replayed("torque", tmp_path).start(monkeypatch)


@pytest.fixture(params=["pbs", "torque"])
def either(request):
    return request.getfixturevalue(request.param)
