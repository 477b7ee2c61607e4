"""Submits under seeded faults with real `hpctui` processes, and compares what each task did with what is reported.

    python -m tests.reliability.faults --slurm 400 --htcondor 100 --seed 1 [--network-home]

It needs root, and starts a testbed node of its own. docs/reliability.md describes the faults and has the figures.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.reliability.judge import Facts, judge
from tests.reliability.rounds import Round
from tests.reliability.submissions import MOMENTS, draw
from tests.support import node as nodes
from tests.support.node import CONTROLLERS
from tests.support.waiting import eventually

ROUND_SIZE = 30
# Slurm gives up on a frozen controller sooner, and forgets a job that has ended, so that only its records are left.
PREPARE = """install -d -m 777 /link/faults
printf '%s\\n' MessageTimeout=4 MinJobAge=10 DebugFlags=NO_CONF_HASH >>/etc/slurm/slurm.conf
sacctmgr -i add qos few MaxSubmitJobsPerUser=5
sacctmgr -i modify user alice set qos+=few
echo NUM_CPUS = 32 >/etc/condor/config.d/99-wider.conf
condor_restart -fast -startd"""
QUEUED = "squeue -h -o %o; condor_q -allusers -af Cmd Args Arguments"
EVIDENCE = """cd /home/alice
find */hpctui-runs -name plan.json -o -name '*.exit.*'
grep -rsE -l '^(unsent|hpctui: accepted)' */hpctui-runs/*/try*/{unsent,claims}; true"""
# By id, or jobs that were never eligible are left out.
ACCOUNTING = "sacct -nXP --duplicates -j $(seq -s, 3000) -o state,exitcode,jobid,submitline"


def run(node, submissions, folder, constants=None):
    """Makes the submissions and carries them on. Returns the facts of each, and how many ids other jobs took."""
    node.root(PREPARE)
    node.restart_slurm()
    shutil.copy(Path(__file__).with_name("steps.sh"), node.ssh_config.parent / "link/faults")
    rounds = []

    def submit(scheduler):
        settling = []
        for fault in MOMENTS:  # ids are reset first, as that cancels the jobs of every round that is still settling
            own = [each for each in submissions if (each.scheduler, each.fault) == (scheduler, fault)]
            count = -(-len(own) // ROUND_SIZE)
            for number in range(count):
                one = Round(node, folder / f"{scheduler}-{fault}-{number}", own[number::count], constants or {})
                rounds.append(one)
                one.submit()
                settling.append(pool.submit(one.settle))
                print(f"{one.folder.name}: {len(one.submissions)} submitted", file=sys.stderr)
        if scheduler == "slurm":  # it notices a launch that a restart lost only once the nodes register again
            node.root("kill -HUP $(cat /run/slurmd-n*.pid)")
        for future in settling:
            future.result()

    with ThreadPoolExecutor(100) as pool:
        list(pool.map(submit, CONTROLLERS))
    return list(gather(node, rounds)), sum(one.reused_ids for one in rounds)


def gather(node, rounds):
    """Yields the facts, once no task can start any more. Only a run that is reported as stuck may still be queued."""
    looks = {key: jobs for one in rounds for key, jobs in one.looks.items()}
    stuck = {name for (name, look), jobs in looks.items() if look == "first" for job in jobs.values()
             if job["state"] == "held"}  # fmt: skip

    def left():
        return set(re.findall(r"hpctui-runs/(\w+)-", node.ssh(QUEUED))) - stuck

    eventually(lambda: not left(), 150, left)
    evidence, removed, gave_up = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, path in re.findall(r"hpctui-runs/(\w+)-\w+/(.*)", node.ssh(EVIDENCE)):
        evidence[name].append(path)
    accounting, script = node.ssh(ACCOUNTING), r".*-runs/(\w+)-.*/scripts/(\w)"
    for name, job in re.findall(rf"(?m)^CANCELLED(?: by 0)?\|{script}", accounting):
        removed[name].append(job)
    for index, name, job in re.findall(rf"(?m)^FAILED\|1:0\|\d+_?(\d*)\|{script}", accounting):
        gave_up[name].append(job + index)
    lost = re.findall(r"Batch JobId=(\d+)\S* missing from batch node", node.root("cat /var/log/slurm/slurmctld.log"))
    for one in rounds:
        for each in one.submissions:
            starts = defaultdict(list)
            for path in one.flags(each).glob("starts/*"):
                starts[path.stem].append([*map(float, path.read_text().split())] or [path.stat().st_mtime])
            own = {look: jobs for (name, look), jobs in looks.items() if name == each.name}
            in_order = {task: sorted(times) for task, times in starts.items()}
            yield Facts(each, in_order, evidence[each.name], removed[each.name], own, lost, gave_up[each.name])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in {"slurm": 400, "htcondor": 100, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--network-home", action="store_true")
    options = vars(parser.parse_args())
    submissions = [each for scheduler in CONTROLLERS for each in draw(scheduler, options[scheduler], options["seed"])]
    with nodes.started(options["network_home"]) as node, tempfile.TemporaryDirectory() as folder:
        facts, reused_ids = run(node, submissions, Path(folder))
    return report(facts, reused_ids)


def report(facts, reused_ids):
    """Prints the figures, and returns whether anything was wrong."""
    failed = False
    for scheduler in CONTROLLERS:
        figures, wrong = judge(one for one in facts if one.each.scheduler == scheduler)
        print(scheduler, *(f"{count:6} {name}" for name, count in sorted(figures.items())), *wrong, sep="\n")
        failed |= bool(wrong)
    print(f"{reused_ids} ids were taken by other jobs")
    return failed


if __name__ == "__main__":
    sys.exit(main())
