"""Measures that bring their own jobs and files. Each returns figures by name."""

import random
import re
import subprocess
from statistics import median

import yaml

from tests.benchmarks import dashboards
from tests.benchmarks.terminal import DOWN, ENTER, UP, Terminal, gated, now
from tests.benchmarks.transfers import timed_command

LOGS = {
    "small": "seq 1000",
    "huge": "truncate -s 20G huge.log; seq 100000",
    "long": "head -c 50M /dev/zero | tr '\\0' x; echo",
}
# The small graph is drawn ten times for a sample. Or its samples would be the likelier ones to fall in a quiet moment.
GRAPHS_IN_TURN = """
import gc, timeit
from hpctui.cli.main import main

def seconds(jobs):
    times = 2000 // jobs
    draw = lambda: main(["graph", f"dag{jobs}.yaml"], standalone_mode=False)
    return timeit.timeit(draw, gc.enable, number=times) / times

print(*map(min, zip(*[(seconds(200), seconds(2000)) for _ in range(7)])))
"""


def parents(jobs, width=10):
    """For each job of a DAG in layers, the numbers of two in the layer before."""
    dice = random.Random(1)
    layers = (range(at // width * width - width, at // width * width) for at in range(jobs))
    return [sorted(dice.sample(layer, 2)) if layer.start >= 0 else [] for layer in layers]


def workflow(jobs):
    """Its first layer is held, so nothing runs."""
    specs = ({"after": [f"j{at}" for at in after]} if after else {"hold": True} for after in parents(jobs))
    return yaml.safe_dump({"name": "dag", "jobs": {f"j{at}": {"run": "true"} | spec for at, spec in enumerate(specs)}})


def array(bench):
    figures = {}
    for name, option in (("job", ""), ("array", "--array 1-100000")):
        bench.sh(f"sbatch --hold -J bj000000 {option} --wrap true", "bob")
        figures |= {f"{name} {key}": value for key, value in dashboards.launch(bench, "hpctui", "bob").items()}
        bench.sh("scancel --me", "bob")
    return figures


def logs(bench):
    """From the key that moves onto a job to the last line of its log on the screen, over SSH."""
    for name, writer in LOGS.items():
        bench.sh(f"sbatch --wait -J log-{name} -o {name}.log --wrap true", "bob")
        bench.sh(f"{{ {writer}; echo end of {name}; }} >>{name}.log", "bob")
    relay, hpctui = bench.laptop()
    times, moved = {name: [] for name in LOGS}, []
    with Terminal(["sh", "-c", gated(hpctui)]) as terminal:

        def shown():
            return re.findall(r"end of (\w+)", terminal.text)

        terminal.sees("log-small")
        terminal.press("/")
        terminal.watch(0.5)
        terminal.press(f"log-{ENTER}")
        terminal.watch(1)
        terminal.press("g")
        terminal.watch(1)
        for key in [DOWN, DOWN, UP, UP] * 5:
            before, counted, sent = shown(), relay.bytes, terminal.press(key)
            seconds = terminal.wait(lambda before=before: shown() not in ([], before)) - sent
            times[shown()[0]].append(seconds)
            terminal.watch(0.3)
            moved.append(relay.bytes - counted)
    bench.sh("rm ./*.log", "bob")
    return {name: median(each) for name, each in times.items()} | {"bytes": max(moved)}


def submit(bench):
    """The whole command, with its start and its login, against sbatch with the same dependencies.

    They take turns, and each begins with none of the user's jobs in the controller's memory.
    """
    loop = ["printf '#!/bin/sh\\ntrue\\n' >job.sh"]
    for at, after in enumerate(parents(500)):
        option = "--dependency afterok" + "".join(f":$j{parent}" for parent in after) if after else "--hold"
        loop.append(f"j{at}=$(sbatch --parsable {option} job.sh)")
    (file := bench.folder / "dag.yaml").write_text(workflow(500))
    # This compiles the bytecode, as an install does.
    subprocess.run(f"{bench.laptop()[1]} submit --dry-run {file}", shell=True, check=True, capture_output=True)
    ours, theirs = [], []
    bench.node.root("echo MinJobAge=2 >>/etc/slurm/slurm.conf; scontrol reconfigure")
    emptying = 'scancel --me; while [ -n "$(squeue --me -h -t all)" ]; do sleep 1; done'
    bench.sh(emptying, "bob")
    for _ in range(9):
        _, hpctui = bench.laptop(round_trip=0.05)
        began = now()
        subprocess.run(f"{hpctui} submit {file}", shell=True, check=True, stdout=subprocess.DEVNULL)
        ours.append(now() - began)
        assert len(bench.sh("squeue --me -h -t pending", "bob").splitlines()) == 500
        bench.sh(emptying, "bob")
        theirs.append(bench.seconds("\n".join(loop), "bob"))
        bench.sh(emptying, "bob")
    bench.node.root("sed -i /^MinJobAge=/d /etc/slurm/slurm.conf; scontrol reconfigure")
    return {"hpctui": median(ours), "loop": median(theirs)}


def graph(bench):
    """`hpctui graph FILE` in a process that has started already, which would otherwise be most of the time."""
    for jobs in (200, 2000):
        bench.sh(f"cat >dag{jobs}.yaml", "bob", workflow(jobs))
    small, large = bench.sh("python3 -", "bob", GRAPHS_IN_TURN).splitlines()[-1].split()
    return {"small": float(small), "large": float(large)}


def random_graph(bench):
    """The whole command, on a DAG in which each job waits for up to two of all the jobs before it."""
    figures, dice = {}, random.Random(1)
    for name, size in (("small", 500), ("large", 5000)):
        after = ([f"j{dice.randrange(at)}" for _ in range(dice.randint(1, 2))] if at else [] for at in range(size))
        jobs = {f"j{at}": {"run": "true", "after": sorted(set(own))} for at, own in enumerate(after)}
        (bench.folder / "random.yaml").write_text(yaml.safe_dump({"jobs": jobs}))
        command = f"{bench.laptop()[1]} graph random.yaml"
        figures[name], figures[f"{name} memory"], _ = min(timed_command(command, bench.folder) for _ in range(3))
    return figures


def compose(bench):
    """Moves through the jobs and their fields, and types. Each key is timed until the screen changes."""
    bench.sh("cat >dag.yaml", "bob", workflow(2000))
    with Terminal(bench.as_user("bob", gated("python3 -m hpctui compose dag.yaml"))) as terminal:
        terminal.sees("#SBATCH")
        terminal.watch(3)
        times = []
        for key in [DOWN] * 10 + ["\t"] * 2 + list("echo hello world"):
            before, sent = terminal.bytes, terminal.press(key)
            times.append(terminal.wait(lambda before=before: terminal.bytes > before) - sent)
            terminal.watch(random.uniform(0.03, 0.6))
    bench.sh("rm -rf dag.yaml .local/state/hpctui", "bob")
    return {"max": 1000 * max(times), "median": 1000 * median(times)}


def imports(bench):
    listed = bench.sh("python3 -X importtime -m hpctui status 2>&1")
    return {"heavy": len(re.findall(r"(?m)\| +(textual|asyncssh)$", listed))}
