"""A round: some submissions meet one kind of fault, and two machines then carry their runs on to the end."""

import fcntl
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from hpctui.tracking import advancing
from tests.reliability.machine import Command, Machine
from tests.reliability.relay import Relay
from tests.reliability.submissions import STEPS, Submission
from tests.support.waiting import eventually

FREEZE_SECONDS = {"slurm": 10, "htcondor": 25}  # past the commands' own time-outs
# A task leaves one file for each start, outside the run's folder, with its times and its exit code.
TASK = """start=$(mktemp {flags}/starts/{job}${{HPCTUI_INDEX-}}.XXXXXX)
echo $EPOCHREALTIME >$start
{gate}
codes=({codes}) flaky=({flaky}) starts=(${{start%.*}}.*)
code=$((${{#starts[@]}} <= flaky[${{HPCTUI_INDEX:-1}} - 1] ? 2 : codes[${{HPCTUI_INDEX:-1}} - 1]))
echo $EPOCHREALTIME $code >>$start
exit $code"""


@dataclass
class Underway:
    each: Submission
    command: Command
    relay: Relay
    locks: dict


class Round:
    """`looks` gathers what `hpctui status` reports, as (submission's name, which look): jobs."""

    def __init__(self, node, folder, submissions, constants):
        self.node, self.folder, self.submissions = node, folder, submissions
        self.scheduler, self.fault = submissions[0].scheduler, submissions[0].fault
        self.workdir = f"/home/alice/{folder.name}"
        cluster = {"host": node.host, "ssh_config": str(node.ssh_config), "scheduler": self.scheduler}
        cluster |= {"workdir": self.workdir, "poll": "15s"}
        # Each poll takes in all of a store's runs, so those that are to end unseen need a store to themselves.
        names = ("first", "asleep", "second")
        self.first, self.asleep, self.second = (Machine(folder / name, cluster, constants) for name in names)
        self.stall = constants.get("hpctui.tracking.advancing.SUBMIT_TIMEOUT", advancing.SUBMIT_TIMEOUT) + 20
        self.looks, self.reused_ids, self.carriers = {}, 0, []

    def flags(self, each):
        """The folder that is /link/faults/NAME on the node."""
        return self.node.ssh_config.parent / "link/faults" / each.name

    def maker(self, each):
        return self.asleep if each.moment == "finished" else self.first

    def submit(self):
        """A fault that is one for all, as a restart is, meets many submissions together."""
        if self.fault in ("cut", "kill", "crash"):
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(self.meet, ([each] for each in self.submissions)))
        else:
            size = 15 if self.fault == "freeze" else len(self.submissions)
            for at in range(0, len(self.submissions), size):
                self.meet(self.submissions[at : at + size])

    def meet(self, group):
        with ExitStack() as stack, ThreadPoolExecutor(3) as pool:

            def bring(*moments):
                return list(pool.map(lambda each: self.start(each, stack), (s for s in group if s.moment in moments)))

            ended = bring("finished", "seen")
            if seen := [one.each.run for one in ended if one.each.moment == "seen" and one.each.run]:
                self.first.run("wait", *seen, "--timeout", "300")
            for one in ended:
                one.each.struck = self.comes(one, self.has_ended)
            live = bring("live")
            for one in live:
                one.each.struck = self.comes(one, lambda each: any(self.flags(each).glob("starts/*")))
            standing = bring(*STEPS)
            for one in standing:
                one.each.struck = one.command.wait(0) is None
            getattr(self, f"_{self.fault}")(standing)
            self.release(standing, "step")
            self.release(live, "gate")
            for one in [*ended, *live, *standing]:
                one.each.code = one.command.wait(400)
                one.each.said = one.command.read("out") + one.command.read("err")

    def start(self, each, stack):
        """Submits, and returns once `submit` stands still at its step or has ended."""
        (folder := self.folder / each.name).mkdir()
        flags, there = self.flags(each), f"/link/faults/{each.name}"
        for shared in (flags, flags / "starts"):
            shared.mkdir()
            shared.chmod(0o777)
        locks = {name: stack.enter_context((flags / name).open("w")) for name in ("step", "gate")}
        for lock in locks.values():
            fcntl.flock(lock, fcntl.LOCK_EX)
        relay = stack.enter_context(Relay(self.node, folder))
        if each.moment == "packet":
            relay.at_packet(each.nth, lambda: self.stand_still(each))
        jobs = {}
        for job, keys in each.jobs.items():
            codes = " ".join(str(each.failing.get(task, 0)) for task in each.tasks if task[0] == job)
            gate = f"flock -s {there}/gate true" if each.moment == "live" else ""
            flaky = " ".join(str(each.flaky.get(task, 0)) for task in each.tasks if task[0] == job)
            jobs[job] = keys | {"run": TASK.format(flags=there, job=job, gate=gate, codes=codes, flaky=flaky)}
            jobs[job] |= {"retry": each.retry, "qos": "few" if each.limited and self.scheduler == "slurm" else None}
        (folder / "flow.yaml").write_text(json.dumps({"name": each.name, "jobs": jobs}))
        setup = [f"FAULT_STEP={each.moment} FAULT_NTH={each.nth} FAULT_FLAGS={there}", "source /link/faults/steps.sh"]
        settings = {"ssh_config": str(relay.ssh_config), "setup": setup}
        settings |= {"max_jobs": 3} if each.limited and self.scheduler == "htcondor" else {}
        command = self.maker(each).start("submit", folder / "flow.yaml", **settings)
        stack.callback(command.kill)
        while command.wait(0.1) is None and not (flags / "reached").exists():
            pass
        each.run = command.read("out").strip() or None
        return Underway(each, command, relay, locks)

    def stand_still(self, each):
        (self.flags(each) / "reached").touch()
        with (self.flags(each) / "step").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)

    def comes(self, one, moment):
        """Whether the run comes to that moment. It may not, if `submit` failed or another fault got in its way."""
        deadline = time.monotonic() + (150 if one.command.wait(0) == 0 else 20 * one.each.limited)
        while not moment(one.each) and time.monotonic() < deadline:
            time.sleep(0.3)
        return moment(one.each)

    def has_ended(self, each):
        ends = Counter(path.stem for path in self.flags(each).glob("starts/*") if len(path.read_text().split()) == 3)
        ended = {task for task, count in ends.items() if count >= each.tries(task)}
        parents = {task: each.parent(task) for task in each.tasks}
        return all(task in ended or (needed and parent in each.failing) for task, (parent, needed) in parents.items())

    def release(self, group, lock):
        for one in group:
            if lock == "step" and one.each.then == "dies" and not one.locks[lock].closed:
                self._crash([one])
                one.command.kill()
            one.locks[lock].close()

    def _cut(self, standing):
        for one in standing:
            one.relay.cut()

    def _kill(self, standing):
        for one in standing:
            one.command.kill()

    def _crash(self, standing):
        for one in standing:
            (self.flags(one.each) / "crash").touch()
        self._cut(standing)

    def _freeze(self, standing):
        with self.node.frozen(self.scheduler):
            self.release(standing, "step")
            thaw = time.monotonic() + FREEZE_SECONDS[self.scheduler]
            for one in standing:
                one.command.wait(max(0, thaw - time.monotonic()))

    def _restart(self, standing):
        """The submit commands that were standing still are on their way as the controller goes down."""
        with self.node.frozen(self.scheduler):
            self.release(standing, "step")
            {"slurm": self.node.restart_slurm, "htcondor": self.node.restart_schedd}[self.scheduler]()

    def _purge(self, _):
        lines = (
            f"(cd {self.workdir}/hpctui-runs/{each.name}-* && {{ {each.purge}; }}) | sed 's/^/{each.name} /'"
            for each in self.submissions
        )
        deleted = [line.split() for line in self.node.ssh("\n".join(lines)).splitlines()]
        for each in self.submissions:
            each.purged = [path.removeprefix("./") for name, path in deleted if name == each.name]

    def _reuse(self, _):
        """Other jobs take the round's ids, with the same names, folder and indices, and end in the opposite way."""
        listed = self.node.ssh(f"grep -rs '^hpctui: accepted' {self.workdir}/hpctui-runs/*/try1/claims; true")
        by_name, opposites = {each.name: each for each in self.submissions}, {}
        for name, job, number in re.findall(r"hpctui-runs/(\w+)-\w+/try1/claims/(\w):hpctui: accepted (\d+)", listed):
            each = by_name[name]
            codes = " ".join(str(int(task not in each.failing)) for task in each.tasks if task[0] == job)
            work = f"#!/bin/bash\ncodes=({codes}); exit ${{codes[${{SLURM_ARRAY_TASK_ID:-1}} - 1]}}"
            opposites[int(number)] = f"-J {job} {'-a 1-2' * ('array' in each.jobs[job])} <<<'{work}'"
        self.node.reset_job_ids()
        cases = "".join(f"{number}) id=$(take {flags}) && wanted+=($id) ;;\n" for number, flags in opposites.items())
        # They are held until all have their ids, since the tasks of an array take further ids as they start.
        taken = self.node.ssh(f"""cd {self.workdir}; id=0
            take() {{ sbatch --parsable --hold -o /dev/null "$@"; }}
            while ((id < {max(opposites, default=0)})); do
                case $((id + 1)) in {cases} *) id=$(take --wrap true) && others+=($id) ;; esac
            done
            for id in ${{others[@]}}; do scancel $id; done
            for id in ${{wanted[@]}}; do scontrol release $id; echo $id; done
            """).split()
        self.reused_ids = len(opposites.keys() & set(map(int, taken)))

    def _second(self, standing):
        """A machine that knows nothing of the runs takes them up, while the first is dead, stalled or still at work."""
        runs = self.runs_with_plans()
        self.carriers = [self.second.start("wait", *runs, "--timeout", "900")] if runs else []
        self.release([one for one in standing if one.each.then != "stalls"], "step")
        if any(one.each.then == "stalls" for one in standing):
            for carrier in self.carriers:
                carrier.wait(self.stall)  # long enough for it to revoke what has not arrived

    def runs_with_plans(self):
        return self.node.ssh(f"cd {self.workdir}/hpctui-runs && ls */try1/plan.json | cut -d/ -f1; true").split()

    def settle(self):
        """As the user would: looks, waits, and looks again. Two processes wait at once, and the second machine last."""
        whole = self.runs_with_plans()
        for each in self.submissions:
            known = [*whole, *self.maker(each).stored_runs()]
            each.run = next((run for run in known if run[:-5] == each.name), None)
        made = {
            machine: [each.run for each in self.submissions if each.run and self.maker(each) is machine]
            for machine in (self.first, self.asleep)
        }
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda machine: self.look(machine, made[machine], "early"), made))
            if made[self.first]:
                self.carriers.append(self.first.start("wait", *made[self.first], "--timeout", "900"))
            list(pool.map(lambda machine: self.follow(machine, made[machine], "first"), made))
        for carrier in self.carriers:
            carrier.wait()
            assert "unexpected error" not in carrier.read("err"), carrier.read("err")
        whole = self.runs_with_plans()
        self.follow(self.second, whole, "second")
        for run in {each.run for each in self.submissions} - {None, *whole}:  # it may refuse these, and so all others
            if self.second.run("status", run)[0] == 0:
                self.follow(self.second, [run], "second")

    def follow(self, machine, runs, which):
        """Waits and looks. A `wait` that meets an outage as it begins gives up, so it gets a few tries."""
        for _ in range(5 if runs else 0):
            code, _ = machine.run("wait", *runs, "--timeout", "900")
            states = {job["state"] for job in self.look(machine, runs, which)}
            if code != 3 or not states & {"pending", "running", "unconfirmed", "waiting"}:
                return

    def look(self, machine, runs, which):
        listed = eventually(lambda: machine.run("status", *runs, "--json")[1], 300) if runs else "[]"
        jobs = [job | {"looked": time.time()} for job in json.loads(listed)]
        for run in runs:
            self.looks[run[:-5], which] = {f"{j['name']}{j['index'] or ''}": j for j in jobs if j["run"] == run}
        return jobs
