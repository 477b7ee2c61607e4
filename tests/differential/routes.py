"""The four ways in which one script reaches a scheduler, each in a workdir of its own."""

import difflib
import pprint
import re
import shlex
from dataclasses import dataclass

from tests.support.cluster import Cluster, hpctui
from tests.support.waiting import eventually

BY_HAND, *THROUGH_HPCTUI = ROUTES = ("by hand", "submit", "import", "rerun")

FAILS_ONCE = "[ -e fail-once ] && rm fail-once && exit 9"
"""The line with which a script gives `rerun` something to do."""


@dataclass
class Job:
    """A script that went in by one route."""

    cluster: Cluster
    folder: str
    id: str = ""
    run: str = ""

    def sh(self, script):
        return self.cluster.node.ssh(f"mkdir -p {self.folder} && cd {self.folder} || exit\n{script}")

    def files(self):
        """The text of each file in its folder, but for hpctui's own, with its folder and id in general words."""
        listing = self.sh(r"find . -name hpctui-runs -prune -o -type f -printf '%P %m\0' -exec cat {} \; -printf '\0'")
        parts = self.general(listing).split("\0")
        return dict(zip(parts[::2], parts[1::2], strict=False))

    def general(self, text):
        return re.sub(rf"(?<![0-9]){re.escape(self.id)}(?![0-9])", "ID", text.replace(self.folder, "FOLDER"))

    def outcome(self):
        """Waits for its end, and returns the state and exit code of each task as hpctui has them."""
        target = self.run or self.id
        hpctui("wait", target, "--timeout", "180", code=None)
        return [(job["state"], job["exit_code"]) for job in self.cluster.jobs(target).values()]

    def says(self, name, text):
        eventually(lambda: text in self.sh(f"cat {name}; true"), explain=self.files)


def by_every_route(cluster, name, text, *arguments, files=None, routes=ROUTES):
    """Submits the script by each route, with these files beside it, and returns the jobs by route."""
    script, home = cluster.write(text, name), f"/home/{cluster.user}/differential-{cluster.workdir.split()[-1]}"
    files, jobs = {name: script.read_text(), **(files or {})}, {}
    for route in sorted(routes, key="rerun".__ne__):
        job = jobs[route] = Job(cluster, f"{home}/{route.replace(' ', '-')}")
        job.sh("\n".join(_written(path, content) for path, content in files.items()))
        cluster.configure(workdir=job.folder)
        if route == BY_HAND:
            command = "condor_submit -terse" if cluster.scheduler == "htcondor" else "sbatch --parsable"
            job.id = job.sh(f"{command} {shlex.join([name, *arguments])}").split()[0]
        elif route == "import":
            job.run = _submit(cluster.write(hpctui("import", script, "--", *arguments).stdout, "imported.yaml"))
        else:
            job.sh("touch fail-once") if route == "rerun" else None
            job.run = _submit(script, *arguments)
    if again := jobs.get("rerun"):
        assert ("failed", 9) in again.outcome()
        again.sh("rm -f slurm-*.out")
        hpctui("rerun", again.run)
    for job in jobs.values():
        job.id = job.id or eventually(lambda job=job: _newest_id(job))
    return jobs


def _newest_id(job):
    return max(((each["id"] or "").partition("_")[0] for each in job.cluster.jobs(job.run).values()), key=_in_order)


def _in_order(id):
    return len(id), id


def _written(path, content):
    name = shlex.quote(path)
    return f'mkdir -p "$(dirname {name})"; printf %s {shlex.quote(content)} >{name}; chmod +x {name}'


def _submit(path, *arguments):
    return hpctui("submit", path, "--", *arguments).stdout.strip()


def all_alike(jobs, observe):
    """Asserts that each route gives what the scheduler's own command gives, and returns that."""
    wanted = observe(jobs[BY_HAND])
    for route, job in jobs.items():
        got = wanted if route == BY_HAND else observe(job)
        lines = (pprint.pformat(each).splitlines() for each in (wanted, got))
        assert got == wanted, "\n".join(difflib.unified_diff(*lines, BY_HAND, route, lineterm=""))
    return wanted
