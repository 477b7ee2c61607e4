"""What is said of a job's parameters, paths and likely slips before anything is submitted."""

import pytest

from tests.support.cluster import hpctui

SWEEP = "sweep: {lr: [1, 2], sample: [a, b]}\n"


@pytest.fixture
def render(tmp_path):
    def render(text, code=0, scheduler="htcondor"):
        (tmp_path / "job.sh").write_text("#!/bin/bash\ncat $sample_R1\n")
        (tmp_path / "array.sh").write_text("#!/bin/bash\n#SBATCH --array=0-3\ntrue\n")
        (tmp_path / "a.yaml").write_text(text)
        return hpctui("render", tmp_path / "a.yaml", "--scheduler", scheduler, code=code)

    return render


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (SWEEP + "command: [x]\nargs: {lr: $rl}", "3: warning: jobs.a.args.lr: $rl is not replaced; did you mean $lr?"),
        (SWEEP + "command: [x, $sample_R1.fq]", "did you mean ${sample}_R1?"),
        (
            SWEEP + "steps: [{command: [x], args: {s: $sampel}}]",
            "steps.0: $sampel is not replaced; did you mean $sample?",
        ),
        (SWEEP + "run: cat $sample_R1.fq", "run: $sample_R1 is not set in this job; did you mean ${sample}_R1?"),
        (SWEEP + "run: x --lr=$LR", "did you mean $lr?"),
        (SWEEP + "script: job.sh", "script: $sample_R1 is not set"),
        (SWEEP + "run: x\ncwd: out/$sampl", "cwd: $sampl is not replaced; did you mean $sample?"),
        (SWEEP + "run: x\nhtcondor: {transfer_input: [m$mass/card.dat]}", "transfer_input: $mass is not replaced"),
        (SWEEP + "run: x\nhtcondor: {directives: [input = $sample.txt]}", "directives: $sample is not replaced here"),
        (SWEEP + "command: [x]\nargs: {lr: lr}", "args.lr: is the same in every task"),
        (SWEEP + "run: x\nsetup: [export lr=3]", "setup: sets lr, but the work gets the parameter"),
        ("array: 1-2\nrun: x > $HPCTUI_INDEX_out", "did you mean ${HPCTUI_INDEX}_out?"),
        ("command: [x, $HPCTUI_INDEX]", "this job is no array"),
        ("command: [x, $SCRATCH/data]", "$SCRATCH is not replaced, as it is no parameter"),
        ("jobs: {a: {sweep: {n: [1]}, run: x}, b: {after: a, run: x $n}}", "a parameter of another job only"),
        ("run: |\n  x \\ \n  --all", '"x \\" has blanks after its \\'),
        ("run: |\n  cat <<'END'\n  a\n  END\t\n", "END has blanks after it"),
        ("run: x\nmemory: 16", "2: warning: jobs.a.memory: 16 with no unit is 16M; write 16G"),
        ("defaults: {mem: 1.5}\njobs: {a: {run: x}}", "1: warning: jobs.a.memory: 1.5 with no unit is 2M; write 1.5G"),
    ],
)
def test_a_likely_slip_is_named(render, text, warning):
    assert warning in render(text).stderr


@pytest.mark.parametrize(
    "text",
    [
        SWEEP + "command: [x, '${sample}_R1', $HPCTUI_INDEX]\nargs: {lr: $lr}\nmodules: [tool/$lr]",
        SWEEP + "command: [awk, '{print $NF}']",
        SWEEP + "command: [bash, -c, 'lr2=1; echo $HOME $lr2']",
        SWEEP
        + "run: for samples in a; do read -r a lr_max; echo $samples $lr_max $SCRATCH $sample_dir $sample_id; done\n"
        "setup: [sample_dir=x]\nenv: {sample_id: 1}",
        "sweep: {OMP_NUM_THREADS: [1, 2], path: [a], user: [b]}\nrun: echo $PATH $USER",
        SWEEP + "run: x\ncwd: ../beside/$sample",
        "sweep: {folder: [/scratch/a, a..b]}\nrun: x\ncwd: $folder/out",
        "run: x\nmemory: 16M",
        "run: x\nmemory: 4000",
    ],
)
def test_what_is_meant_gets_no_warning(render, text):
    assert render(text).stderr == ""


@pytest.mark.parametrize(
    ("value", "keys", "error"),
    [
        ("../../x", "cwd: out/$s", 'cwd: a parameter leads this out of its folder, to "out/../../x"'),
        (".", "logs: .$s/logs", "logs: a parameter leads this out of its folder"),
        ("''", "cwd: $s/out", "begins with a parameter that is empty"),
        ("~/x", "cwd: $s", "only `workdir` expands ~"),
        ('"a\\nb"', "logs: $s", "a line break or a tab"),
        ("..", "htcondor: {transfer_input: [$s/a]}", "transfer_input: a parameter leads this out"),
        ("'a,b'", "htcondor: {transfer_input: [m$s]}", '"ma,b" cannot be transferred'),
        ("/etc", "htcondor: {transfer_output: [$s/a]}", '"/etc/a" cannot be transferred'),
    ],
)
def test_a_value_that_does_not_fit_its_path_is_refused(render, value, keys, error):
    assert error in render(f"run: x\nsweep: {{s: [fine, {value}]}}\n{keys}", code=2).stderr


def test_a_scripts_own_array_must_match_the_sweep(render):
    assert (
        "make the array 0-3, but the job's own keys make 1-4" in render(SWEEP + "script: array.sh", 2, "slurm").stderr
    )


def test_a_parameter_wins_over_a_launchers_default_variable(render):
    flow = "defaults: {launcher: {name: jsrun, env: {N: 4, M: 5}}}\njobs: {a: {command: [x], sweep: {N: [1, 2]}}}"
    script = render(flow, scheduler="lsf").stdout
    assert "-E M=5" in script
    assert "N=4" not in script
