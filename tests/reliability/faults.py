"""Submits under seeded faults with the real `hpctui` process, and counts how often each job ran.

    python -m tests.reliability.faults --slurm 200 --htcondor 50 --seed 1

It needs root, and starts a testbed node of its own. docs/reliability.md describes the faults and has the figures.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.reliability.relay import Relay
from tests.support import node as nodes
from tests.support.waiting import eventually

STEPS = ("writing", "written", "claimed", "answered", "packet")
FAULTS = ("cut", "kill", "crash", "freeze")
SHAPES = {
    "single": {"a": {}},
    "array": {"a": {"array": "1-2"}},
    "chain": {"a": {}, "b": {"after": "a"}},
    "fork": {"a": {}, "b": {"after": "a"}, "c": {"after_any": "a"}},
}
CONTROLLERS = {"slurm": "$(cat /run/slurmctld.pid)", "htcondor": "$(pgrep -x condor_schedd)"}
LIVE = {
    "slurm": "squeue -h -o %i",
    "htcondor": "condor_q -allusers -af ClusterId",
}
HPCTUI = (sys.executable, "-m", "hpctui")
WORKDIR = "/home/alice/faults"


@dataclass
class Submission:
    name: str
    scheduler: str
    shape: str
    step: str
    fault: str
    nth: int
    """Which submit command, or which packet on the link."""
    struck: bool = False
    """The fault was made while hpctui was at that step."""
    code: int | None = None
    said: str = ""

    @property
    def tasks(self):
        jobs = SHAPES[self.shape].items()
        return [f"{self.name}/{job}{index}" for job, keys in jobs for index in ("12" if "array" in keys else [""])]


def draw(scheduler, count, seed):
    """Every pair of step and fault comes up before any comes up again."""
    chance = random.Random(f"{seed} {scheduler}")
    pairs = list(itertools.product(STEPS, FAULTS))
    chance.shuffle(pairs)
    drawn = []
    for number, (step, fault) in zip(range(count), itertools.cycle(pairs)):
        shape = chance.choice(list(SHAPES))
        commands = len(SHAPES[shape]) if scheduler == "slurm" and step in ("claimed", "answered") else 1
        nth = chance.randint(25, 75) if step == "packet" else chance.randint(1, commands)
        drawn.append(Submission(f"{scheduler}{number}", scheduler, shape, step, fault, nth))
    return drawn


@contextmanager
def frozen(node, scheduler):
    node.root(f"kill -STOP {CONTROLLERS[scheduler]}")
    try:
        yield
    finally:
        node.root(f"kill -CONT {CONTROLLERS[scheduler]}")


class Sitting:
    """One user's settings and store, from which some submissions are made and then carried on to their end."""

    def __init__(self, node, folder, submissions, carrier):
        self.node, self.folder, self.submissions, self.carrier = node, folder, submissions, carrier
        self.scheduler = submissions[0].scheduler
        self.flags = node.ssh_config.parent / "link" / "faults"  # /link/faults on the node
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
        folder.mkdir(parents=True)

    def settings(self, folder, ssh_config, setup=()):
        cluster = {"host": self.node.host, "ssh_config": str(ssh_config), "scheduler": self.scheduler}
        cluster |= {"workdir": WORKDIR, "poll": "5s", "setup": list(setup)}
        (folder / "config.yaml").write_text(json.dumps({"clusters": {"test": cluster}}))
        return ["--config", folder / "config.yaml"]

    def submit(self, together):
        """Those that meet a frozen controller do so together, as it is one for all."""
        freezing = [each for each in self.submissions if each.fault == "freeze"]
        with ThreadPoolExecutor(together) as pool:
            list(pool.map(self.strike, ([each] for each in self.submissions if each not in freezing)))
        for at in range(0, len(freezing), 5):
            self.strike(freezing[at : at + 5])

    def strike(self, group):
        with ExitStack() as stack:
            started = [(each, *self.start(each, stack)) for each in group]
            for each, process, _ in started:
                self.reach(each, process)
            with ExitStack() as outage:
                if group[0].fault == "freeze":
                    outage.enter_context(frozen(self.node, self.scheduler))
                for each, process, relay in started:
                    if each.fault == "kill":
                        process.kill()
                    if each.fault == "crash":
                        self.flag(each, "crash").touch()
                    if each.fault in ("cut", "crash"):
                        relay.cut()
                    self.flag(each, "go").touch()
                thaw = time.monotonic() + (10 if self.scheduler == "slurm" else 25)  # past the commands' own time-outs
                for _, process, _ in started:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(max(0, thaw - time.monotonic()))
            for each, process, _ in started:
                each.said, each.code = process.communicate(timeout=300)[0], process.returncode

    def start(self, each, stack):
        (folder := self.folder / each.name).mkdir()
        relay = stack.enter_context(Relay(self.node, folder))
        if each.step == "packet":
            relay.at_packet(each.nth, lambda: self.stand_still(each))
        variables = f"FAULT_STEP={each.step} FAULT_NTH={each.nth} FAULT_FLAG=/link/faults/{each.name}"
        settings = self.settings(folder, relay.ssh_config, [variables, "source /link/faults/steps.sh"])
        jobs = {
            job: keys | {"run": f"echo {each.name}/{job}${{HPCTUI_INDEX-}} >> ran"}
            for job, keys in SHAPES[each.shape].items()
        }
        (folder / "flow.yaml").write_text(json.dumps({"name": each.name, "jobs": jobs}))
        command = [*HPCTUI, "submit", folder / "flow.yaml", *settings]
        process = subprocess.Popen(
            command, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        stack.callback(process.kill)
        return process, relay

    def reach(self, each, process):
        eventually(lambda: self.flag(each, "reached").exists() or process.poll() is not None, 300)
        each.struck = process.poll() is None

    def stand_still(self, each):
        self.flag(each, "reached").touch()
        eventually(self.flag(each, "go").exists, 400)

    def flag(self, each, name):
        return self.flags / f"{each.name}.{name}"

    def settle(self):
        """As the user would: looks which runs there are, and waits for them, here in two processes at once."""
        settings = self.settings(self.folder, self.node.ssh_config)
        names = {each.name for each in self.submissions}

        def hpctui(*arguments):
            done = subprocess.run([*self.carrier, *arguments, *settings], env=self.env, capture_output=True, text=True)
            assert "unexpected error" not in done.stderr, Path(done.stderr.split()[-1]).read_text()
            return done

        def reported():
            listed = eventually(lambda: hpctui("status", "--history", "--json").stdout, 300)  # it may be frozen
            return [job for job in json.loads(listed) if (job["run"] or "")[:-5] in names]

        def wait(runs):
            eventually(lambda: hpctui("wait", *runs, "--timeout", "600").returncode in (0, 1), 600)

        if runs := sorted({job["run"] for job in reported()}):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(wait, [runs, runs]))
        return reported()


def run(node, submissions, folder, together=3, carrier=HPCTUI):
    """Returns what hpctui reports in the end of each task, and the lines that the jobs appended."""
    node.root("install -d -m 777 /link/faults; echo MessageTimeout=4 >> /etc/slurm/slurm.conf")
    (node.ssh_config.parent / "link/faults/steps.sh").write_text(Path(__file__).with_name("steps.sh").read_text())
    with ThreadPoolExecutor(20) as pool:
        settling = []
        for scheduler in CONTROLLERS:
            own = [each for each in submissions if each.scheduler == scheduler]
            for at in range(0, len(own), 20):
                sitting = Sitting(node, folder / f"{scheduler}-{at}", own[at : at + 20], carrier)
                sitting.submit(together)
                settling.append(pool.submit(sitting.settle))
                print(f"{scheduler}: {at + len(sitting.submissions)} of {len(own)} submitted", file=sys.stderr)
        jobs = [job for future in settling for job in future.result()]
    for command in LIVE.values():  # nothing is left behind, and nothing can still add a line
        eventually(lambda command=command: not node.ssh(command), explain=lambda command=command: node.ssh(command))
    reports = {f"{job['run'][:-5]}/{job['name']}{job['index'] or ''}": job for job in jobs}
    return reports, node.ssh(f"cat {WORKDIR}/ran").split()


def judge(submissions, reports, lines):
    """The figures, and each task of which the report and the lines disagree."""
    figures, wrong, ran = Counter(), [], Counter(lines)
    for each in submissions:
        figures.update({"submissions": 1, "faults that struck": each.struck, "tasks": len(each.tasks)})
        figures[f"submit exited with {each.code}"] += 1
        refused = "not submitted" in (reports.get(each.tasks[0], {}).get("reason") or "")
        for task in each.tasks:
            job = reports.get(task, {"state": None, "reason": None, "stdout": ""})
            if ran[task] == 1 and job["state"] == "done":
                figures["ran once, reported done"] += 1
                figures["... after a revoked attempt"] += ".try" in job["stdout"]
            elif not ran[task] and (
                "not submitted" in (job["reason"] or "") or (refused and job["state"] == "blocked")
            ):
                figures["never ran, reported as not submitted"] += 1
            elif not ran[task] and not job["state"] and each.code != 0 and f"{each.name}-" not in each.said:
                figures["never ran, submit failed before there was a run"] += 1
            else:
                wrong.append(f"{task} ran {ran[task]} times and is {job['state']} ({job['reason']}): {each}")
        figures["ran twice"] += sum(ran[task] > 1 for task in each.tasks)
        wrong += [f"{each}"] * ("unexpected error" in each.said)
    return figures, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in {"slurm": 200, "htcondor": 50, "seed": 1, "together": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    drawn = {scheduler: draw(scheduler, options[scheduler], options["seed"]) for scheduler in CONTROLLERS}
    with nodes.started() as node, tempfile.TemporaryDirectory() as folder:
        reports, lines = run(node, [*itertools.chain(*drawn.values())], Path(folder), options["together"])
    failed = False
    for scheduler, submissions in drawn.items():
        figures, wrong = judge(submissions, reports, lines)
        print(scheduler, *(f"{count:6} {name}" for name, count in figures.items()), *wrong, sep="\n")
        failed |= bool(wrong)
    return failed


if __name__ == "__main__":
    sys.exit(main())
