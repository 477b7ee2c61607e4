"""What the fault run submits, and which fault each submission meets at which moment."""

import itertools
import random
from dataclasses import dataclass, field

STEPS = ("writing", "written", "claimed", "answered", "packet")
"""The moments at which `hpctui submit` stands still for its fault. steps.sh has all but the last."""
STAGES = ("written", "claimed", "answered", "live", "finished", "seen")
"""A run's life: unsent, half sent (twice), running, ended with nobody looking, and ended in hpctui's sight."""
MOMENTS = {
    **dict.fromkeys(["reuse", "purge", "restart", "second"], STAGES),
    **dict.fromkeys(["cut", "kill", "crash", "freeze"], STEPS),
}
PURGES = {
    "records": "find try*/{claims,tasks} -type f -print -delete",
    "empty": "find . -mindepth 1 -empty -print -delete",
    "folders": "find {folders} -print -delete",
    "oldest": "for file in $(ls -tr $(find . -type f) | head -n {count}); do rm $file && echo $file; done",
}
"""Commands for a run's folder, which print what they delete."""
SUBFOLDERS = ("try1/claims", "try1/tasks", "try1/unsent", "try1/scripts", "try1/cancelled", "try1/revoked", "logs")
SHAPES = {
    "single": {"a": {}},
    "array": {"a": {"array": "1-2"}},
    "chain": {"a": {}, "b": {"after": "a"}},
    "fork": {"a": {}, "b": {"after": "a"}, "c": {"after_any": "a"}},
    "pairs": {"a": {"array": "1-2"}, "b": {"array": "1-2", "after_each": "a"}},
}


@dataclass
class Submission:
    name: str
    scheduler: str
    shape: str
    fault: str
    moment: str
    nth: int = 1
    """Which submit command, or which packet on the link."""
    then: str = "goes on"
    """What becomes of a `submit` that stood still: it "goes on", "dies" with its shell, or "stalls" for long."""
    purge: str = ""
    failing: dict[str, int] = field(default_factory=dict)
    """The exit codes that are not 0, by task."""
    retry: int | None = None
    flaky: dict[str, int] = field(default_factory=dict)
    """How many of a task's first tries fail before it does as `failing` says."""
    limited: bool = False
    """Whether its jobs are under a submit limit, so that a feeder may have to send them."""
    struck: bool = False
    """The fault was made at that moment."""
    code: int | None = None
    said: str = ""
    run: str | None = None
    purged: list[str] = field(default_factory=list)

    @property
    def jobs(self):
        return SHAPES[self.shape]

    def tries(self, task):
        """How often the task is to start, if it starts at all."""
        return 1 + ((self.retry or 0) if task in self.failing else self.flaky.get(task, 0))

    @property
    def tasks(self):
        """Names such as `a` and `b2`."""
        return [f"{job}{index}" for job, keys in self.jobs.items() for index in ("12" if "array" in keys else [""])]

    def parent(self, task):
        """The task that this one follows, or None, and whether that must succeed."""
        keys = self.jobs[task[0]]
        parent = keys.get("after") or keys.get("after_any") or keys.get("after_each")
        return parent and parent + task[1:], "after_any" not in keys


def draw(scheduler, count, seed):
    """Every pair of fault and moment comes up before any comes up again. Purges, being of four kinds, come up twice."""
    chance = random.Random(f"{seed} {scheduler}")
    faults = [fault for fault in [*MOMENTS, "purge"] if fault != "reuse" or scheduler == "slurm"]
    pairs = [(fault, moment) for fault in faults for moment in MOMENTS[fault]]
    chance.shuffle(pairs)
    drawn = []
    for number, (fault, moment) in zip(range(count), itertools.cycle(pairs)):
        each = Submission(f"{scheduler}{number}", scheduler, chance.choice(list(SHAPES)), fault, moment)
        each.failing = {task: chance.randint(3, 9) for task in each.tasks if chance.random() < 0.25}
        if moment == "packet":
            each.nth = chance.randint(25, 75)
        elif moment in ("claimed", "answered") and scheduler == "slurm":
            each.nth = chance.randint(1, len(each.jobs))
        if moment in STEPS and MOMENTS[fault] is STAGES:
            each.then = chance.choice(["goes on", "dies", *["stalls"] * (fault == "second")])
        if fault == "purge":
            folders = " ".join(chance.sample(SUBFOLDERS, chance.randint(1, 3)))
            command = PURGES[chance.choice(list(PURGES))]
            each.purge = command.replace("{folders}", folders).replace("{count}", str(chance.randint(1, 12)))
        if chance.random() < 0.4:
            each.retry = chance.randint(0, 2)
            each.flaky = {task: chance.randint(0, each.retry) for task in each.tasks}
        each.limited = chance.random() < 0.3
        drawn.append(each)
    return drawn
