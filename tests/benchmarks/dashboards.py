"""Measures of a dashboard that shows the held jobs. Each returns figures by name."""

import math
import random
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.bench import PROGRAMS, Bench
from tests.benchmarks.terminal import CTRL_R, DOWN, ENTER, ESCAPE, UP, now
from tests.support import node

KEY_SECONDS = 35
"""From the launch on, when hpctui polls most often."""
IDLE_SECONDS = {"hpctui": 120, "turm": 120, "lazyslurm": 30}
"""lazyslurm refreshes every 5 s, and only its bytes are a target."""
BACKED_OFF = 35
"""Seconds after which hpctui polls at its slowest."""


def launch(bench, program, user="alice"):
    times, memory = zip(*(_launched(bench, program, user) for _ in range(5)), strict=True)
    return {"seconds": median(times), "memory": memory[-1]}


def launches(bench):
    """The programs take turns, so that a busy moment, as just after the queue was filled, slows them all."""
    times = {program: [] for program in PROGRAMS}
    for _ in range(9):
        for program, own in times.items():
            own.append(_launched(bench, program)[0])
    return {program: median(own) for program, own in times.items()}


def _launched(bench, program, user="alice"):
    with bench.launch(program, user) as terminal:
        seconds = terminal.wait(terminal.jobs) - terminal.launched
        terminal.watch(0.5)
        return seconds, terminal.memory()


def first_minute(bench, program):
    before = bench.requests()
    with bench.launch(program) as terminal:
        terminal.watch(terminal.launched + 60 - now())
        return {"requests": bench.requests() - before}


def use(bench, program, idle=False):
    """Moves the cursor, and then leaves the program alone."""
    with bench.launch(program) as terminal:
        terminal.wait(terminal.jobs)
        terminal.watch(1)
        times = sorted(_move_about(terminal))
        figures = {"p95": 1000 * times[math.ceil(0.95 * len(times)) - 1], "max": 1000 * times[-1]}
        figures["p50"] = 1000 * median(times)
        if idle:
            figures |= _idle(bench, terminal, IDLE_SECONDS[program])
        return figures | {"memory": terminal.memory(), "peak": terminal.memory("VmHWM")}


def _move_about(terminal):
    """50 rows down and 50 up, so that most keys scroll. They come at random, so that some land in a refresh."""
    dice, end, times = random.Random(1), now() + KEY_SECONDS, []
    while now() < end:
        terminal.watch(dice.uniform(0.03, 0.25))
        times.append(terminal.time_key(UP if len(times) // 50 % 2 else DOWN))
    return times


def _idle(bench, terminal, seconds):
    terminal.watch(1)
    requests, cpu, written = bench.requests(), terminal.cpu(), terminal.bytes
    terminal.watch(seconds)
    return {
        "cpu": 100 * (terminal.cpu() - cpu) / seconds,
        "bytes": (terminal.bytes - written) / seconds,
        "requests": 60 * (bench.requests() - requests) / seconds,
    }


def polls(bench):
    """Memory after 100 polls and after 1,000 more, by the controller's count."""
    memory = []
    with bench.launch("hpctui") as terminal:
        terminal.wait(terminal.jobs)
        for more in (100, 1000):
            goal = bench.requests("JOB_USER_INFO") + more
            while bench.requests("JOB_USER_INFO") < goal:
                for _ in range(50):
                    terminal.press(CTRL_R)
                    terminal.watch(0.02)
            memory.append(terminal.memory())
    return {"before": memory[0], "after": memory[1]}


def filter_and_sort(bench):
    filters, sorts = [], []
    with bench.launch("hpctui") as terminal:
        terminal.wait(terminal.jobs)
        terminal.watch(2)
        for digit in "12345":  # each is in about half of the names and ids
            terminal.press("/")
            terminal.watch(0.5)
            sent = terminal.press(digit)
            filters.append(terminal.wait(lambda: "100,000 held" not in terminal.text) - sent)
            terminal.press(ESCAPE)
            terminal.sees("100,000 held")
        for arrow in "↑↓↑↓↑":
            terminal.press("s")
            terminal.sees("Sort by")
            terminal.watch(0.5)
            sent = terminal.press(ENTER)
            sorts.append(terminal.sees(f"NAME {arrow}") - sent)
    return {"filter": median(filters), "sort": median(sorts)}


def squeue(bench):
    return {"seconds": median(bench.seconds("squeue --me") for _ in range(5))}


def news(bench):
    """From the first and the last command of a job to its state on the screen."""
    bench.sh("""rm -f stop; mkfifo stop
        echo '{name: news, hold: true, run: "date +%s.%N >began; cat stop; date +%s.%N >ended"}' >news.yaml
        python3 -m hpctui submit news.yaml""")
    with bench.launch("hpctui") as terminal:
        terminal.sees("news.*held")
        terminal.watch(BACKED_OFF)
        bench.sh("(sleep 1; scontrol release $(squeue --me -h -n news -o %i)) >/dev/null &")
        running = terminal.sees("1 running")
        terminal.watch(BACKED_OFF)
        bench.sh("(sleep 1; echo >stop) >/dev/null &")
        done = terminal.wait(lambda: "1 running" not in terminal.text and " done" in terminal.text)
    began, ended = map(float, bench.sh("cat began ended; rm -r .local/state/hpctui").split())
    return {"start": running - began, "exit": done - ended}


_SHARE_NODES = """sed -i '/^JobAcctGather/d; s/^PartitionName=batch .*/& OverSubscribe=FORCE:64/' /etc/slurm/slurm.conf
scontrol reconfigure; until scontrol ping; do sleep 1; done"""
# Every shell of a job is a fork of its script. The times of one that has ended are in its parent's.
_SCRIPTS_TICKS = """cat /proc/[0-9]*/stat 2>/dev/null |
awk '$2 == "(slurm_script)" { n += $14 + $15 + $16 + $17 } END { print n }'"""


def running(bench, jobs=1000):
    """The idle dashboard beside one run of many running jobs, and what their scripts spend on sampling meanwhile.

    They get a node of their own, since cancelling so many at once would overload the controller.
    """
    with node.started() as own, tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        (crowded := Bench(own, Path(folder))).install()
        return _beside_running_jobs(crowded, jobs)


def _beside_running_jobs(bench, jobs):
    bench.node.root(_SHARE_NODES)
    flow = f"{{name: many, array: 1-{jobs}, memory: 50M, run: 'sleep 3000 | sleep 3000 | sleep 3000'}}"
    bench.sh(f'echo "{flow}" > many.yaml; python3 -m hpctui submit many.yaml', "bob")
    bench.sh(f"until [ $(ls hpctui-runs/many-*/try1/use 2>/dev/null | wc -l) = {jobs} ]; do sleep 5; done", "bob")
    with bench.launch("hpctui", "bob") as terminal:
        terminal.sees(f"{jobs:,} running")
        terminal.watch(BACKED_OFF)
        ticks, began = int(bench.node.root(_SCRIPTS_TICKS)), now()
        figures = _idle(bench, terminal, IDLE_SECONDS["hpctui"])
        figures["sampling"] = (int(bench.node.root(_SCRIPTS_TICKS)) - ticks) / (now() - began) / jobs
    return figures
