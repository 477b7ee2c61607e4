"""Whatever characters a job's value holds, it is refused, or it adds no directive on any scheduler."""

import json
import random
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from hpctui.files.shapes import NOT_IN_FILES
from hpctui.files.workflow import read_workflow
from hpctui.model.errors import BadInput
from hpctui.model.run import PlannedRun
from hpctui.model.site import Site
from hpctui.model.spec import WORK_KEYS, DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.plans import first_plan
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from hpctui.schedulers.slurm.adapter import Slurm

DIRECTIVES = [
    "#SBATCH --hold",
    "#BSUB -H",
    "#PBS -h",
    "#LOCAL hold true",
    "#$ -h",
    "hold = true",
    "queue 9",
    "JOB b b.sub",
]
PIECES = [*"\n\r\t\0\x85\u2028\"'\\#%$`;, é", "$(x)", "$$(x)", "$ENV(x)", "%j", "-H", '" -H "', "' -h '", ",ncpus=9"]
PIECES += [":ncpus=9", "+9:ncpus=9"]

# A sound value of each key, in which TEXT stands for its text. `directives` are directives, and the rest hold no text.
TEXT = "TEXT"
VALUES = {
    "run": [TEXT], "command": [[TEXT, TEXT]], "each": [[TEXT, "x"]], "steps": [[{"command": [TEXT]}] * 2],
    "args": [{"a": TEXT}, {TEXT: "a"}], "env": [{"a": TEXT}, {TEXT: "a"}],
    "launcher": [{"name": "srun", "options": [TEXT]}, {"name": "jsrun", "stdout": TEXT}],
    "modules": [[TEXT]], "setup": [[TEXT]], "email_on": [[TEXT]], "sweep": [{"a": [TEXT, "b"]}, {TEXT: [1, 2]}],
    "htcondor": [{"transfer_input": [TEXT]}, {"transfer_output": [TEXT]}, {"time_attribute": TEXT}],
    "lsf": [{"hosts": [TEXT]}, {"clusters": [TEXT]}, {"alloc_flags": [TEXT]}],
    "table": [[{"a": TEXT}, {"a": "b"}], [{TEXT: "a"}]], "metrics": [{"a": TEXT}],
    "checkpoint": ["none"], "reads": [[TEXT]], "creates": [[TEXT]],
    "pbs": [{"chunk": {"a": TEXT}}, {"chunk": {TEXT: "a"}}],
}  # fmt: skip
WORDS = {"time": "1h", "memory": "1G", "gpus": "a100:1", "array": "1-2", "email_on": "end", "hold": "true"}
WORDS |= dict.fromkeys(("nodes", "tasks", "tasks_per_node", "cpus", "priority", "replicates"), "1")
WORDS |= {"max_parallel": "1", "pack": "1", "retry": "1", "metrics": "(x)"}
KEYS = [key for key in JobSpec.__struct_fields__ if key not in (*NOT_IN_FILES[JobSpec], "script", *DependencyKind)]
ACCOUNT_FLAGS = {"slurm": "-A", "htcondor": "+Project", "lsf": "-G", "pbs": "-l project", "torque": "-W group_list"}


def on_top(script, prefix):
    """The directives above the first command."""
    return re.findall(rf"(?m)^{prefix}(.*)", re.match(r"([ \t]*(#.*)?\n)*", script)[0])


def flags(line, split):
    """A mark for each word, which is its name if it could be a flag."""
    return [word.partition("=")[0] if word.startswith("-") else "value" for word in split(line)]


def slurm(files):
    lines = (line for script in files.values() for line in on_top(script, "#SBATCH"))
    words = (shlex.split(line, comments=True) for line in lines)
    return [mark for flag, *values in words for mark in (flag.partition("=")[0], *["value"] * len(values))]


def lsf(files):
    """bsub reads the whole script, and knows quotes but no escapes."""
    lines = (line for script in files.values() for line in re.findall(r"(?m)^[ \t]*#[ \t]*BSUB(.*)", script))
    split = re.compile(r""""[^"]*"|'[^']*'|[^ \t]+""").findall
    return [flag for line in lines for flag in flags(line, lambda line: [word.strip("\"'") for word in split(line)])]


def pbs(files):
    """Each resource in a list counts, as does each in a chunk."""
    found = []
    for line in (line for script in files.values() for line in on_top(script, "#PBS")):
        flag, *values = shlex.split(line)
        found += flags(line, shlex.split) + ["comment"] * line.count("#")
        if flag in ("-l", "-W"):
            found += ["resource"] * len(re.findall(r"[,:+]\w+=" if "select=" in line else ",", values[0]))
    return found


def htcondor(files):
    """The names of the commands, with the macros that they use."""
    found = []
    for path, text in files.items():
        for line in text.split("\n") if path.endswith((".sub", ".dag")) else ():
            name = re.match(r"[^ ]*", line)[0]
            name = "+attribute" if name.startswith("+") else name
            macros = re.findall(r"\$\$|\$\w*\((?!DOLLAR\)|hpctui_)", line)
            found += [name, *macros, *["continued"] * line.rstrip().endswith("\\")]
    return found


def local(files):
    return [line.split()[0] for script in files.values() for line in on_top(script, "#LOCAL")]


def gridengine(files):
    lines = (line for script in files.values() for line in re.findall(r"(?m)^#\$(.*)", script))
    return [word for line in lines for word in shlex.split(line) if re.fullmatch("-[A-Za-z_]+", word)]


READERS = {"gridengine": gridengine} | {
    "slurm": slurm,
    "htcondor": htcondor,
    "lsf": lsf,
    "pbs": pbs,
    "torque": pbs,
    "local": local,
}


def directives(scheduler, site, job, name="a", title="flow"):
    """What the scheduler would read, or None if the workflow is refused."""
    job = job if job.keys() & WORK_KEYS else job | {"command": ["x"]}
    try:
        text = json.dumps({"name": title, "jobs": {name: job}})
        workflow = read_workflow(text, Path("flow.yaml"), NATIVE_OPTIONS).workflow
        plan = first_plan(workflow, Destination(scheduler, site), "r-abcd", 0)
    except BadInput:
        return None
    if not all(problem.warning for problem in plan_problems(plan, scheduler)):
        return None
    files = {path: text for path, text in scheduler.files(PlannedRun("/w", (plan,))).items() if "/scripts/" in path}
    return Counter(READERS[scheduler.name](files))


def awkward(chance, word):
    yield from (word + piece for piece in PIECES)
    yield from (piece + word for piece in ("-H", "#", '"', " ", "$"))
    yield "\n".join([word, *DIRECTIVES, ""])
    yield "\n".join([word, *(line for line in DIRECTIVES if "BSUB" not in line), ""])
    for _ in range(6):
        yield "".join(chance.choices([word, "\n", *PIECES, *DIRECTIVES], k=chance.randint(2, 6)))


def cases(name):
    """Each a site, the arguments of `directives` with TEXT in them, and a sound text."""
    for key in [*KEYS, *VALUES.keys() & {name}]:
        yield from ((Site(), [{key: value}], WORDS.get(key, "x")) for value in VALUES.get(key, [TEXT]))
    yield Site(account_flag=ACCOUNT_FLAGS.get(name)), [{"account": TEXT}], "x"
    yield Site(), [{"logs": TEXT, "array": "1-2%1"}], "x"
    yield Site(), [{"array": "1-2%1"}, TEXT, TEXT], "x"


@pytest.mark.parametrize("name", SCHEDULERS)
def test_no_value_can_add_a_directive(name):
    scheduler, chance, added, accepted = SCHEDULERS[name](), random.Random(8), [], 0

    def read(site, arguments, text):
        return directives(scheduler, site, *json.loads(json.dumps(arguments).replace('"TEXT"', json.dumps(text))))

    for site, arguments, word in cases(name):
        usual = read(site, arguments, word)
        assert usual, f"{arguments} is refused even with {word}"
        for text in awkward(chance, word):
            if found := read(site, arguments, text):
                accepted += 1
                added += [(arguments, text, found - usual)] if found - usual else []
    assert not added
    assert accepted > 400


@pytest.mark.parametrize("name", SCHEDULERS)
@pytest.mark.parametrize("line_break", "\n\r")
def test_one_raw_directive_is_one_line(name, line_break):
    job = {name: {"directives": [f"a = 1{line_break}b = 2"]}}
    assert directives(SCHEDULERS[name](), Site(), job) is None


@pytest.mark.parametrize("line", ["#PBS -q other", "#BSUB -q other"])
def test_slurm_obeys_no_other_schedulers_line_in_a_jobs_commands(line):
    run = f"cat >child <<END\n{line}\nEND"
    plan = first_plan(Workflow(name="flow", jobs={"a": JobSpec(run=run)}), Destination(Slurm()), "r-abcd", 0)
    attempt = plan.attempts[0]
    assert "--ignore-pbs" in Slurm().submit(plan, attempt, []) + Slurm().script(PlannedRun("/w", (plan,)), attempt)
