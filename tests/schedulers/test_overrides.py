"""A job's key takes back what its own script asks for, on every scheduler."""

import re

import pytest

from tests.support.cluster import hpctui

HOLDS = {"slurm": "--hold", "lsf": "-H", "pbs": "-h", "torque": "-h", "htcondor": "hold = True"}
SCRIPTS = {
    "slurm": "#SBATCH -H -p short\n#SBATCH --hold\n./work\n",
    "lsf": "#BSUB -H -q short\n./work\n",
    "pbs": "#PBS -h -q short\n./work\n",
    "torque": "#PBS -h -q short\n./work\n",
    "htcondor": "executable = work\nhold = true\nbatch_name = short\nqueue\n",
}


@pytest.fixture
def render(tmp_path):
    """The request that is written for a job, and the warnings."""

    def render(scheduler, keys, script=""):
        (tmp_path / "own").write_text(script)
        (tmp_path / "job.yaml").write_text(f"{{{'script: own' if script else 'run: x'}, {keys}}}")
        result = hpctui("render", tmp_path / "job.yaml", "--scheduler", scheduler)
        files = result.stdout.split("==> ")
        return "".join(each for each in files if re.match(r"scripts/\S+\.(sh|sub) ", each)), result.stderr

    return render


@pytest.mark.parametrize("scheduler", SCRIPTS)
@pytest.mark.parametrize(("keys", "held"), [("hold: false", False), ("time: 1h", True)])
def test_hold_false_undoes_a_scripts_hold_and_no_more(render, scheduler, keys, held):
    request, _ = render(scheduler, keys, SCRIPTS[scheduler])
    assert bool(re.search(r"(?m)^(#\w+ (-H|-h|--hold)\b|hold = )", request)) == held
    assert "short" in request


@pytest.mark.parametrize("scheduler", HOLDS)
def test_hold_false_that_a_directive_beats_gets_a_warning(render, scheduler):
    _, warnings = render(scheduler, f"hold: false, {scheduler}: {{directives: [{HOLDS[scheduler]}]}}")
    assert re.search("hold: .*takes the place of this", warnings)


@pytest.mark.parametrize(
    ("scheduler", "keys", "script", "gone"),
    [
        ("slurm", "gpus: 0", "#SBATCH --gres=gpu:2", "gres"),
        ("slurm", "email_on: []", "#SBATCH --mail-type=BEGIN", "mail-type"),
        ("slurm", "email_on: [end]", "#SBATCH --mail-type=BEGIN", "BEGIN"),
        ("lsf", "email_on: []", "#BSUB -B", "-B"),
        ("pbs", "priority: 0", "#PBS -p 5", "-p 5"),
        ("pbs", "gpus: 0", "#PBS -l select=1:ncpus=2:ngpus=1", "ngpus"),
    ],
)
def test_other_keys_are_taken_back_too(render, scheduler, keys, script, gone):
    assert gone in render(scheduler, "time: 1h", f"{script}\n./work\n")[0]
    assert gone not in render(scheduler, keys, f"{script}\n./work\n")[0]


def test_flags_that_are_joined_to_a_hold_are_not_lost_on_import(tmp_path):
    (tmp_path / "job.sh").write_text("#SBATCH -HN2\n./work\n")
    assert "-HN2" in hpctui("import", tmp_path / "job.sh").stdout


def test_a_script_in_the_defaults_makes_its_array_and_yields_to_the_keys_beside_it(slurm):
    header = "#!/bin/sh\n#SBATCH --array=1-3 --time=9 --comment=kept\n"
    slurm.write(f'{header}echo "$1"; [ $SLURM_ARRAY_TASK_ID != 1 ]', "s.sh")
    run = slurm.finish("{defaults: {script: s.sh, args: [word], time: 5m}, jobs: {a: {}, b: {run: 'true'}}}", code=1)
    jobs = slurm.jobs(run)
    assert slurm.states(run) == {"a[1]": "failed", "a[2]": "done", "a[3]": "done", "b": "done"}
    assert hpctui("logs", f"{run}/a[2]").stdout == "word\n"
    assert jobs["a[2]"]["attempts"][0]["request"]["time_seconds"] == 300
    assert slurm.sh(f"grep -l kept hpctui-runs/{run}/try1/scripts/*.sh").count(".sh") == 1
