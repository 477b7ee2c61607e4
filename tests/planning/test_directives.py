"""Directives that would be lost, or would mean something else than by hand, and those that are joined with job keys."""

import re

import pytest

from tests.support.cluster import hpctui


@pytest.fixture
def render(tmp_path):
    def render(keys, script=None, scheduler="slurm", code=0):
        (tmp_path / "own").write_text(f"{script}\n")
        (tmp_path / "job.yaml").write_text("script: own\n" * bool(script) + keys)
        return hpctui("render", tmp_path / "job.yaml", "--scheduler", scheduler, code=code)

    return render


@pytest.mark.parametrize("scheduler", ["slurm", "htcondor", "pbs", "local"])
def test_a_directive_in_run_is_refused_with_what_to_write(render, scheduler):
    said = render("run: |\n  #SBATCH --gres=gpu:1\n  ./train", scheduler=scheduler, code=2).stderr
    assert "put `--gres=gpu:1` in slurm.directives" in said


def test_one_below_a_command_is_warned_of_and_one_for_another_job_is_left_alone(render):
    assert "only a comment" in render("run: |\n  date\n  #PBS -l walltime=1").stderr
    assert not render("run: |\n  sbatch <<END\n  #!/bin/sh\n  #SBATCH -N2\n  END").stderr


@pytest.mark.parametrize(
    ("script", "scheduler", "remedy"),
    [
        ("#$ -t 1-3\n./work", "slurm", "`array` key"),
        ("#SBATCH -t 5\n#$ -t 1-3\n./work", "slurm", "`array` key"),
        ("#SBATCH --array=1-3\n./work", "local", "`array` key"),
        ("#OAR -l walltime=1\n./work", "pbs", "job keys"),
        ("#$ -l h_rt=1:00:00\n./work", "pbs", "hpctui import"),
        ("#PBS -l walltime=1:00:00\n./work", "slurm", "hpctui import"),
        ("#SBATCH -N2\n./work", "htcondor", "hpctui import"),
        ("executable = work\nqueue", "lsf", "hpctui import"),
    ],
)
def test_a_script_for_another_scheduler_is_refused(render, script, scheduler, remedy):
    assert remedy in render("", script, scheduler, code=2).stderr


def test_a_script_for_two_schedulers_and_a_trial_on_local_only_get_a_warning(render):
    assert "no effect" in render("", "#SBATCH -t 5\n#PBS -l walltime=5:00\n./work").stderr
    assert "no effect" in render("", "#SBATCH -t 5\n./work", "local").stderr


def test_run_cannot_submit_itself_and_a_submit_file_takes_no_arguments(render):
    assert "name it in `script`" in render("""run: 'test -e done || sbatch "$0"'""", code=2).stderr
    assert "in its `arguments`" in render("args: [a]", "executable = work\nqueue", "htcondor", code=2).stderr


@pytest.mark.parametrize(
    ("scheduler", "keys", "code"),
    [
        ("lsf", "array: 0-3\nlsf: {directives: [-i in.%I]}", 2),
        ("lsf", "array: 0-3\nlsf: {directives: [-o out.%J.%I]}", 0),
        ("lsf", "array: 1-3\nlsf: {directives: [-i in.%I]}", 0),
        ("pbs", "array: 1,2,7\npbs: {directives: [-o out.^array_index^]}", 2),
    ],
)
def test_a_file_that_is_named_by_the_index_cannot_be_renumbered(render, scheduler, keys, code):
    assert ("other tasks' files" in render(f"run: x\n{keys}", None, scheduler, code).stderr) == bool(code)


@pytest.mark.parametrize(
    ("keys", "script", "wanted"),
    [
        ("run: x\ngpus: 1\nslurm: {directives: [--gres=lscratch:100]}", None, "gpu:1,lscratch:100"),
        ("gpus: 1", "#SBATCH --gres=lscratch:100\nx", "gpu:1,lscratch:100"),
        ("gpus: 2", "#SBATCH --gres=lscratch:100,gpu:1\nx", "gpu:2,lscratch:100"),
        ("slurm: {directives: [--gres=lscratch:100]}", "#SBATCH --gres=gpu:1\nx", "gpu:1,lscratch:100"),
    ],
)
def test_gpus_and_other_generic_resources_are_both_asked_for(render, keys, script, wanted):
    result = render(keys, script)
    job = next(each for each in result.stdout.split("==> ") if each.startswith("scripts/job.sh"))
    assert (re.findall(r"#SBATCH --gres=(\S+)", job)[-1], result.stderr) == (wanted, "")


@pytest.mark.parametrize(
    ("scheduler", "script", "gone", "kept"),
    [
        ("slurm", "#SBATCH --mem-per-cpu=50M -C fast\nx", "50M", ["--mem=1G", "-C fast"]),
        ("lsf", '#BSUB -R "select[avx] rusage[mem=50:tmp=9]"\n#BSUB -M 50\nx', "50", ["rusage[tmp=9]", "mem=1024MB"]),
        ("torque", "#PBS -l pmem=50mb,file=1gb\nx", "50mb", ["file=1gb", "mem=1"]),
        ("htcondor", "executable = x\nrequest_memory = 50 * RequestCpus\nqueue", "50 *", ["request_memory = 1024"]),
    ],
)
def test_the_memory_key_beats_any_way_in_which_a_script_asks_for_memory(render, scheduler, script, gone, kept):
    result = render("memory: 1G", script, scheduler)
    request = "".join(each for each in result.stdout.split("==> ") if re.match(r"scripts/\S+\.(sh|sub) ", each))
    assert [text for text in (gone, *kept) if text in request] == kept
    assert not result.stderr
