import random
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from hpctui.files.document import set_value
from hpctui.files.jobs import job_paths, nest_single_job
from hpctui.files.keys import ALIASES
from hpctui.files.shapes import NOT_IN_FILES
from hpctui.files.workflow import BadFile, dump_workflow, read_workflow
from hpctui.model.errors import BadInput, Problem
from hpctui.model.launcher import Launcher
from hpctui.model.scalar import from_json, to_json
from hpctui.model.spec import JobSpec, Step
from hpctui.model.workflow import Workflow
from hpctui.planning.opening import open_workflow

MANUAL = (Path(__file__).parents[2] / "docs" / "workflow-file.md").read_text()
CLEAN = """\
name: align
defaults:
  time: 30m
  env: {A: größe}
jobs:
  prepare:
    run: |
      ./fetch \\
        --all
  simulate:
    after: [prepare]
    queue: gpu
    hold: true
    command: [./sim, --fast]
    slurm: {directives: [--exclusive]}
"""


def test_a_workflow(read):
    assert read(CLEAN) == Workflow(
        name="align",
        folder=str(Path.cwd()),
        defaults=JobSpec(time=1800, env={"A": "größe"}),
        jobs={
            "prepare": JobSpec(run="./fetch \\\n  --all\n"),
            "simulate": JobSpec(
                after=("prepare",),
                queue="gpu",
                hold=True,
                command=("./sim", "--fast"),
                native={"slurm": {"directives": ["--exclusive"]}},
            ),
        },
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("name", "\ufeffname"),
        ("name: align", "---\nname: align"),
        ("name: align", "name:\talign"),
        ("name: align\n", ""),
        ("]}\n", "]}"),
        ("]}\n", "]}\n---\n"),
        ("]}\n", "]}\n...\n"),
        ("[prepare]", "prepare"),
        ("[prepare]", "[prepare, prepare]"),
        ("[prepare]", "\n    - prepare\n    -"),
        ("after", "depends-on"),
        ("queue", "Partition"),
        ("queue: gpu", "queue: >\n      gpu"),
        ("queue: gpu", "queue: >- \n      gpu \t"),
        ("jobs", "Jobs"),
        ("slurm", "Slurm"),
        ("true", "Yes"),
        ("gpu\n", "gpu\n    memory:\n    qos: null\n    nodes: ~\n    time: ''\n    env:\n    lsf: {}\n"),
        ("defaults:\n  time: 30m", "x-t: &t {walltime: 30m, env: {B: c}}\ndefaults:\n  <<: *t"),
        ("defaults:\n", "x-t: &t {walltime: 1h}\ndefaults:\n  <<: [*t, *t]\n"),
    ],
)
def test_files_as_people_save_and_type_them(read, old, new):
    assert read(CLEAN.replace(old, new)) == read(CLEAN)


def test_trailing_blanks_count_only_in_a_block(read):
    blanks = CLEAN.replace("\n", " \t \n\t\n")
    clean, padded = read(CLEAN), read(blanks)
    assert padded.jobs.pop("prepare").run == "\n./fetch \\ \t \n\n  --all \t \n"
    del clean.jobs["prepare"]
    assert padded == clean


@pytest.mark.parametrize("header", ["|", "&a |  # why", "|2", "&a\n  |"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_block_is_kept_byte_for_byte_also_through_edits(read, header, line_end):
    run = "cat <<END \na\tb\t\n\t\t\n  \n\nEND\necho é  \n"
    text = f"run: {header}\n{textwrap.indent(run, '  ', bool)}time: 1m \n".replace("\n", line_end)
    edited = set_value(nest_single_job(text, "align"), ("jobs", "align", "cpus"), 2)
    assert {read(each).jobs["align"].run for each in (text, edited, dump_workflow(read(text)))} == {run}
    assert header[-1] in edited


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("time: 12:00:00", "time", 43200),
        ("account: 0123", "account", "0123"),
        ("queue: no", "queue", "no"),
        ("nodes: 010", "nodes", 10),
        ("priority: -5", "priority", -5),
        ("cpus-per-task: 4", "cpus", 4),
        ("cwd: ~", "cwd", "~"),
        ("modules: []", "modules", ()),
        ("mail-type: END,FAIL", "email_on", ("end", "fail")),
        ("sweep: {python: [3.10, 1e3, null], one: x}", "sweep", {"python": ("3.10", "1e3", "null"), "one": ("x",)}),
        ("env: {mem: on, EMPTY: , Mem: ~}", "env", {"mem": "on", "EMPTY": "", "Mem": "~"}),
        ("launcher: SRUN", "launcher", Launcher("srun")),
        ("launcher: {name: mpirun, options: -l}", "launcher", Launcher("mpirun", ("-l",))),
        ("htcondor: {getenv: yes, disk: 1024, bid: }", "native", {"htcondor": {"getenv": True, "disk": "1G"}}),
        (
            "args: {a: true, b: False, c: 'true', d: yes, e: 1.0, f: [true], g: ''}",
            "args",
            {"a": True, "b": False, "c": "true", "d": "yes", "e": "1.0", "f": ("true",), "g": ""},
        ),
    ],
)
def test_values_mean_what_their_key_says(read, line, key, value):
    assert getattr(read(f"command: x\n{line}").jobs["align"], key) == value


def test_one_step_stands_for_a_list(read):
    assert read("steps: {command: [a b], ntasks: 2}").jobs["align"].steps == (Step(("a b",), tasks=2),)


@pytest.mark.parametrize("name", ["no", "null", "fit.a", "größe", "[red]x", "0123", "a b", "sweep", "command"])
def test_job_names(read, name):
    workflow = read(f"jobs:\n  '{name}': {{run: x, setup: 'a, b'}}\n  b: {{run: y, after: ['{name}']}}")
    assert workflow.order() == [name, "b"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("run: x", {"align": ()}),
        ("job-name: fit\nrun: x", {"fit": ()}),
        ("jobs: {a: {run: x}}", {"a": ("jobs", "a")}),
        ("jobs:\n- run: x\n-\n- {name: job1, run: y}\n- {name: , run: z}", {"job1_": 0, "job1": 2, "job3": 3}),
    ],
)
def test_the_three_layouts(read, text, paths):
    assert list(read(text).jobs) == list(paths)
    assert job_paths(text, "align") == {name: ("jobs", at) if isinstance(at, int) else at for name, at in paths.items()}


def test_a_single_job_makes_room_for_another(read):
    text = "# mine\nrun: |\n  a\n\n  b\nworkdir: w  # here\n# long\ntime: 1h\n# end\n"
    assert nest_single_job(text, "align") == (
        "# mine\nworkdir: w  # here\njobs:\n  align:\n    run: |\n      a\n\n      b\n    # long\n    time: 1h\n# end\n"
    )
    assert read(nest_single_job("{run: x, name: n}", "align")) == read("{run: x, name: n}")
    assert nest_single_job(CLEAN, "align") == CLEAN


@pytest.mark.parametrize(
    ("typed", "events"),
    [
        ("ALL", ("begin", "end", "fail")),
        ("[all]", ("begin", "end", "fail")),
        ("NONE", ()),
        ("END,FAIL", ("end", "fail")),
    ],
)
def test_mail_events_as_slurm_spells_them(read, typed, events):
    assert read(f"run: x\nemail: a@example.org\nmail-type: {typed}").jobs["align"].mail_events == events


@pytest.mark.parametrize("typed", ["none", "None", "false", "off", "/dev/null"])
def test_the_ways_to_keep_no_logs(read, typed):
    assert not read(f"run: x\nlogs: {typed}").jobs["align"].keeps_logs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: this is no workflow"),
        ("#!/bin/bash\necho hi", "2: this is no workflow"),
        ("jobs:", "1: jobs: has no job"),
        ("jobs: [a]", "1: jobs.job1: takes keys with values"),
        ("time: 1h", "1: jobs.align: has nothing to run"),
        ("rnu: x", '1: jobs.align.rnu: unknown key; did you mean "run"?'),
        ("run: x\npartiton: a", '2: jobs.align.partiton: unknown key; did you mean "queue"?'),
        ("run: x\nnative: {}", "2: jobs.align.native: unknown key"),
        ("run: x\nfolder: /", "2: jobs.align.folder: unknown key"),
        ("run: x\nslurm: {bid: 3}", "2: jobs.align.slurm.bid: unknown key; use one of directives"),
        ("run: x\nexclusive: true", "2: jobs.align.exclusive: unknown key; a scheduler's own options are written"),
        ("run: x\nMem-Per-CPU: 1G", "slurm: {directives:"),
        ("run: x\noutput: a.out", '2: jobs.align.output: unknown key; did you mean "logs"?'),
        ("cmd: x", '1: jobs.align.cmd: unknown key; did you mean "command"?'),
        ("run: x\nsweep: {seed: 1-5}", '2: jobs.align.sweep.seed: "1-5" could be a range or one value'),
        ("jobs:\n  a: {run: x}\n  b: {run: x, after: z}", '3: jobs.b.after: there is no job "z"; use one of a'),
        ("run: x\nhtcondor: {bid: 9999}", "2: jobs.align.htcondor.bid: must be 2000 or less"),
        ("time: 1h\njobs: {a: {run: x}}", "1: time: is a key of a job; put it in defaults"),
        ("run: x\nworkdri: w", '2: jobs.align.workdri: unknown key; did you mean "workdir"?'),
        ("jobs: {a: {run: x, time:1h}}", "1: jobs.a.time:1h: unknown key; put a blank after the colon"),
        ("run: x\nmem: 1G\nmemory: 2G", '3: jobs.align.memory: is already given as "mem" on line 2'),
        ("jobs:\n  a: {run: x}\n  a: {run: y}", "3: jobs.a: is already given on line 2"),
        ("jobs:\n- {name: a, run: x}\n- {name: a, run: y}", "3: jobs.a: is already given on line 2"),
        ("jobs: {a: {run: x}}\njobs: {b: {run: x}}", "2: jobs: is already given on line 1"),
        ("run: x\ntime: 1:30", '2: jobs.align.time: "1:30" could be 1h30m or 1m30s'),
        ("run: x\nnodes: 0", "2: jobs.align.nodes: must be 1 or more"),
        ("run: x\nnodes: 1.5", '2: jobs.align.nodes: "1.5" is not a whole number'),
        ("run: x\nhold: maybe", '2: jobs.align.hold: "maybe" is neither true nor false'),
        ("run: x\nlauncher: srn", '2: jobs.align.launcher: "srn" is not known; did you mean "srun"?'),
        ("run: x\nlauncher: {options: -l}", "2: jobs.align.launcher: needs name"),
        ('run: x\nqueue: "a\\n#SBATCH -x"', "2: jobs.align.queue: must be one line"),
        ("run: [a, b]", "1: jobs.align.run: takes one value, not a list"),
        ("each:\n- echo a: b", "2: jobs.align.each.0: takes one value, not keys"),
        ("each: |\n  a\n  b", "1: jobs.align.each: these lines could be one task or one each"),
        ("command: ./sim --fast", "could be one item or several; write a list, like [./sim, --fast]"),
        ("run: x\nmodules: gcc mpi", "write a list, like [gcc, mpi]"),
        ("run: x\nsweep:\n  lr: 0.1, 0.2", "write a list, like [0.1, 0.2]"),
        ("run: x\nsweep: {lr: }", "2: jobs.align.sweep.lr: has no values"),
        ("command: x\nargs: {fast: }", "2: jobs.align.args.fast: has no value; write true"),
        ("steps: [{command: []}]", "1: jobs.align.steps.0: needs command"),
        ("run: x\ncommand: y", "2: jobs.align.command: can't go with run"),
        ("run: x\nargs: {a: b}", "2: jobs.align.args: goes with command or script only"),
        ("each: [x]\nreplicates: 2", "1: jobs.align.each: can't go with replicates"),
        ("defaults: {array: 1-2}\nrun: x\nreplicates: 2", "3: jobs.align.replicates: can't go with the array in def"),
        ("defaults: {after: align}\nrun: x", "1: defaults.after: a dependency can't be a default"),
        ("run: x\nenv:\n  A-B: c", "3: jobs.align.env.A-B: is no shell variable"),
        ("run: x\nsweep: {é: [1]}", "2: jobs.align.sweep.é: is no shell variable"),
        ("jobs: {a/b: {run: x}}", "1: jobs.a/b: a job's name can't"),
        ('jobs: {"a\\e[2J": {run: x}}', "1: jobs.a␛[2J: a job's name can't"),
        (
            "jobs:\n  fit: {run: x}\n  b: {run: x, after: fti}",
            '3: jobs.b.after: there is no job "fti"; did you mean "fit',
        ),
        ("jobs:\n  a: {run: x}\n  b:\n    run: x\n    after: a, a", "for several, write [a, a]"),
        ("run: x\nafter_any: align", "2: jobs.align.after_any: makes a cycle: align -> align"),
        ("jobs:\n  a: {run: x, after: c}\n  b: {run: x, after: a}\n  c: {run: x, after: b}", "a -> b -> c -> a"),
        ("jobs:\n  a: {run: x}\n  b: {each: [x], after_each: a}", "3: jobs.b.after_each: pairs the tasks of two arr"),
        ("jobs:\n  a: {each: [x, y]}\n  b: {run: x, array: 0-4, after_each: a}", '"a" has no task 0,3-4'),
        ("run: x\nsweep: {LR: [1]}\nenv: {LR: 2}", "3: jobs.align.env.LR: is also a parameter"),
        ("defaults: {sweep: {LR: [1]}}\njobs: {a: {run: x, env: {LR: 2}}}", "2: jobs.a.env.LR: is also a parameter"),
        ("run: x\nsweep: {N: [1]}\nlauncher: {name: jsrun, env: {N: 2}}", "launcher.env.N: is also a parameter"),
        ("run: x\nsweep: {GROUPS: [1]}", "2: jobs.align.sweep.GROUPS: is a variable of bash"),
        ("run: x\nsweep: {BASH_ENV: [1]}", "is a variable of bash"),
        ("run: x\nsweep: {PATH: [1]}", "is a variable of the login"),
        ("run: x\nsweep: {LD_PRELOAD: [1]}", "is a variable of the loader"),
        ("run: x\nsweep: {SLURM_NTASKS: [1]}", "is a variable of the scheduler"),
        ("run: x\nsweep: {hpctui_plan: [1]}", "is a variable of hpctui"),
        ("run: x\nenv: {GROUPS: 4}", "env.GROUPS: is a variable of bash"),
        ("run: x\nenv: {HPCTUI_INDEX: 4}", "env.HPCTUI_INDEX: is a variable of hpctui"),
        (
            "defaults: {run: x}\njobs:\n  a: {sweep: {n: [1, 2]}}\n  b: {sweep: {n: [2, 3]}, after_each: a}",
            '4: jobs.b.after_each: "a" has no task with n=3',
        ),
        ("run: x\nupload: [a/../../b]", '2: upload: "a/../../b" is not inside'),
        ("run: x\ndownload: /etc/hosts", '2: download: "/etc/hosts" is not inside'),
        ("script: gone.sh", "gone.sh: can't read it: No such file"),
        ("jobs:\n\ta: {run: x}", "2: this line is indented with a tab"),
        ("jobs:\n  a:\n    run: x\n\ttime: 1h", "4: this line is indented with a tab"),
        ("run: echo a: b", 'put text that holds ": " in quotes'),
        ("time: 1h\nrun: 'x\n\nnodes: 2", "2: not YAML"),
        ("run: x\ndownload: [*.csv]", "put it in quotes"),
        ("run: ! grep x y", "1: YAML takes a leading ! for a tag"),
        ("run: x\nslurm:\n  directives:\n  - #SBATCH -x", "4: YAML takes a leading # for a comment"),
        ("run: x\n---\nrun: y", "3: a second document"),
        ("run: x\nqueue: a\0", "2: the control character U+0000"),
        ('run: "a\\0"', "1: no command or path can hold a NUL"),
        ("x-a: &a {b: *a}", "1: *a is inside its own anchor"),
        ("name:\xa0a\nrun: x", "1: this line has a no-break space"),
        ("run: x\nqueue:\xa0a\n", "2: this line has a no-break space"),
        ("run: x\nenv:\n\xa0\xa0time: 1h", "3: this line has a no-break space"),
        ("```yaml\nrun: x\n```", "1: this is a Markdown fence"),
        ("run: *a", "1: *a has no anchor"),
        ("run: x\n<<: a", "2: << takes a mapping"),
    ],
)
def test_one_mistake_gives_one_message(refusal, text, message):
    (line,) = refusal(text).splitlines()
    assert (f"align.yaml:{message}" if message[0].isdigit() else message) in line


def test_all_problems_come_at_once_with_their_keys(read):
    with pytest.raises(BadFile) as caught:
        read("jobs:\n- name: a\n  after: z\n  walltime: 60\n  run: x\n- mem: lots\n")
    assert [problem.path[1:] for problem in caught.value.problems] == [
        ("a", "after"),
        ("a", "time"),
        ("job2", "memory"),
        ("job2",),
    ]
    assert caught.value.exit_code == 2


def test_defaults_count_towards_the_rules(read):
    workflow = read(
        "defaults: {command: [x], args: {a: b}, array: 1-3}\njobs:\n  a:\n  b: {after_each: a, args: {c: d}}\n"
        "  c: {run: y}"
    ).with_defaults()
    assert [job.args for job in workflow.jobs.values()] == [{"a": "b"}, {"a": "b", "c": "d"}, {}]


@pytest.mark.parametrize(
    ("text", "path", "line"),
    [
        (CLEAN, "jobs.simulate.queue", 12),
        (CLEAN, "jobs.simulate.time", 3),
        (CLEAN, "jobs.simulate.env.A", 4),
        (CLEAN, "jobs.simulate.memory", 10),
        (CLEAN, "jobs.simulate.slurm.other", 15),
        (CLEAN, "cluster", 1),
        ("# one\nrun: x\npartition: a", "jobs.align.queue", 3),
        ("# one\nrun: x\npartition: a", "jobs.align.time", 2),
    ],
)
def test_a_later_problem_finds_its_line(natives, text, path, line):
    file = read_workflow(text, Path("align.yaml"), natives)
    assert file.explain([Problem(tuple(path.split(".")), "too much")]) == f"align.yaml:{line}: {path}: too much"


def test_a_script_is_read_beside_the_file(tmp_path):
    (tmp_path / "job.sh").write_bytes(b"\xef\xbb\xbf#!/bin/bash\r\necho hi \r\n")
    (tmp_path / "fit.yaml").write_text("script: job.sh")
    workflow = open_workflow(tmp_path / "fit.yaml").workflow
    assert (workflow.name, workflow.folder) == ("fit", str(tmp_path))
    assert workflow.scripts == {"job.sh": "#!/bin/bash\necho hi \n"}


def test_a_file_that_is_not_text(tmp_path):
    (tmp_path / "fit.yaml").write_text("run: größe", encoding="latin-1")
    with pytest.raises(BadInput, match="save it as UTF-8"):
        open_workflow(tmp_path / "fit.yaml")
    with pytest.raises(BadInput, match="Is a directory"):
        open_workflow(tmp_path)


PAST_A_LIMIT = {
    "10 MB": lambda: "#" * 10_000_001,
    "50 deep": lambda: "run: " + "[" * 1_000_000,
    "at most 50 deep": lambda: "x-0: &0 {}\n" + "".join(f"x-{n + 1}: &{n + 1} {{<<: *{n}}}\n" for n in range(99)),
    "500,000 values": lambda: "x-0: &0 x\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n}, ' * 9}]\n" for n in range(30)),
    "50 MB": lambda: f"x-a: &a {'x' * 1_000_000}\ncommand: [{'*a, ' * 60}]",
    "10,000 jobs": lambda: "jobs:\n" + "- {}\n" * 10_001,
    "sweep: an array can have at most": lambda: "run: x\nsweep:\n" + "".join(f"  p{n}: [1, 2]\n" for n in range(99)),
    "replicates: an array can have at most": lambda: "run: x\nreplicates: 1000001",
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_limits(refusal, limit):
    assert limit in refusal(PAST_A_LIMIT[limit]())


def test_a_message_about_a_long_value_is_short(refusal):
    message = refusal(f"run: x\narray: 1{' ' * 500_000}x")
    assert len(message) < 1000
    assert message.endswith("write it like 1-100 or 0-9,20-40:5")


def test_a_long_chain_and_a_long_cycle(read, refusal):
    chain = "jobs:\n" + "".join(f"  j{n}: {{run: x, after: j{n + 1}}}\n" for n in range(2000))
    assert read(chain + "  j2000: {run: x}").order() == [f"j{n}" for n in range(2000, -1, -1)]
    assert "-> ... ->" in refusal(chain + "  j2000: {run: x, after: j0}")


def test_dump_is_tidy(read):
    assert dump_workflow(read(CLEAN + "    launcher: {name: srun}\n    setup: [a b]")) == (
        "name: align\ndefaults:\n  time: 30m\n  env:\n    A: größe\njobs:\n"
        "  prepare:\n    run: |\n      ./fetch \\\n        --all\n"
        "  simulate:\n    command: [./sim, --fast]\n    queue: gpu\n    hold: true\n    after: [prepare]\n"
        "    setup:\n      - a b\n    launcher: srun\n    slurm:\n      directives: [--exclusive]\n"
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_text_survives_a_dump(read, seed):
    rng = random.Random(seed)
    pieces = [*"a1 :#-,[]{}'\"\\&*!|>%?@`=\n\n\t\r\x85\xa0\ufeff\x1bé😀", "true", "null", "~", "---", "<<"]

    def text():
        return "".join(rng.choices(pieces, k=rng.randrange(5)))

    for _ in range(300):
        command = JobSpec(
            command=(text(), text()),
            args={text(): text(), "on": True, "off": False, "list": (text(),)},
            env={"A": text()},
            sweep={"p": (text(), text())},
            modules=(),
            hold=False,
        )
        name = "".join(filter(str.isprintable, text())) + "."
        steps = JobSpec(steps=(Step((text(),), {"a": text()}, 2),), after=(name,), setup=(text(),))
        jobs = {name: command, "run": JobSpec(run=text() + "x" + text()), "steps": steps}
        workflow = Workflow(name="n", jobs=jobs, folder=str(Path.cwd()))
        assert read(dump_workflow(workflow)) == workflow


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[:12])
def test_the_examples_of_the_manual(read, example):
    workflow = read(example).with_defaults()
    assert read(dump_workflow(workflow)) == workflow == from_json(to_json(workflow), Workflow)


def test_the_manual_names_every_key():
    keys = {*JobSpec.__struct_fields__, *Workflow.__struct_fields__, *ALIASES}
    keys -= {*NOT_IN_FILES[JobSpec], *NOT_IN_FILES[Workflow]}
    assert {key for key in keys if f"`{key}`" not in MANUAL} == set()


def test_yaml_is_imported_only_to_read_a_file():
    code = (
        "import sys, hpctui.files.workflow, hpctui.files.settings as s; s.load_settings(None, {}); print(*sys.modules)"
    )
    assert "yaml" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
