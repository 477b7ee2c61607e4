"""A rerun is the same job, or says why it may not be."""

import pytest
from click.testing import CliRunner

import hpctui as package
from hpctui.api.client import Client
from hpctui.api.rerunning import plan_reruns
from hpctui.api.targets import resolve
from hpctui.cli import terminal
from hpctui.cli.main import main
from hpctui.model.spec import JobSpec
from hpctui.schedulers.slurm import outside_job
from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside
from tests.support.stories import LIVE_ONLY, NO_ACCOUNTING
from tests.support.waiting import eventually

FORGETS_THE_ENDED = f'{LIVE_ONLY}; scontrol() {{ [[ $1 != write ]] && command scontrol "$@"; }}'
PROBE = r"""#!/bin/bash
#SBATCH -n 1 -J inside --comment=inside
echo "$(printf '<%s>' "$@") $X $SLURM_JOB_QOS $SLURM_NTASKS ${SLURM_CPUS_PER_TASK:-1} $SLURM_MEM_PER_CPU" \
    "$SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT $PWD" \
    "$(squeue -h -j $SLURM_JOB_ID -o '%k %P' | head -n 1)" >> seen
[[ -e mended || $SLURM_ARRAY_TASK_ID == [02] ]]
"""


def sbatch(slurm, line, script=PROBE):
    return slurm.sh(f"cat > job.sh <<'END'\n{script}END\nsbatch --parsable {line}").strip()


def failed(slurm, line, script=PROBE):
    hpctui("wait", job := sbatch(slurm, line, script), code=1)
    return job


def test_an_outside_job_gets_its_options_variables_and_arguments_again(slurm):
    options = "-n 4 --qos capped --comment 'two words' -J 'my job' --mem-per-cpu=20 --export=ALL,X=1"
    job = failed(slurm, f"{options} job.sh a -b")
    slurm.sh("touch mended; rm job.sh")
    slurm.configure(setup=[FORGETS_THE_ENDED], defaults={"env": {"X": "settings"}, "cpus": 2})
    assert "as: sbatch --parsable -n 4" in hpctui("rerun", job, "--wait").stderr
    assert (
        slurm.sh("cat seen").splitlines() == [f"<a><-b> 1 capped 4 1 20 my job / {slurm.workdir} two words batch"] * 2
    )


def test_the_failed_tasks_of_an_outside_array_see_the_whole_array(slurm):
    job = failed(slurm, "-a 0-3 -pdebug --export=ALL,X=1 job.sh")
    first = slurm.sh("sort seen; rm seen; touch mended").splitlines()
    hpctui("rerun", job, "--wait")
    assert slurm.sh("sort seen").splitlines() == first[1::2]


def test_a_script_still_finds_its_own_folder_and_takes_more_memory_in_place_of_that_for_each_cpu(slurm):
    script = "#!/bin/sh\nsqueue -h -j $SLURM_JOB_ID -o '%o %m' >> seen; test -e mended\n"
    job = slurm.sh(f"mkdir sub; cat > sub/a <<'END'\n{script}END\nsbatch --parsable --mem-per-cpu 50 sub/a").strip()
    hpctui("wait", job, code=1)
    slurm.sh("touch mended")
    hpctui("rerun", job, "--memory", "120M", "--wait")
    assert slurm.sh("cat seen").splitlines() == [f"{slurm.workdir}/sub/a {memory}" for memory in ("50M", "120M")]


def test_options_after_a_wrapped_command_are_kept(slurm):
    job = failed(slurm, "--wrap 'echo -n $SLURM_NTASKS >> seen; test -e mended' -n 3")
    slurm.sh("touch mended")
    hpctui("rerun", job, "--wait")
    assert slurm.sh("cat seen") == "33"


def test_a_job_that_may_not_run_as_it_did_needs_a_yes(slurm, monkeypatch):
    script = '#!/bin/sh\necho "$1 $SEED" >> seen; exit 1\n'
    lines = ["job.sh 'a b'", "--export=SEED job.sh", "job.sh", "job.sh"]
    quoted, inherited, *lost = jobs = [sbatch(slurm, line, script) for line in lines]
    hpctui("wait", *jobs, code=1)
    refusal = hpctui("rerun", quoted, code=1).stderr
    assert all(text in refusal for text in ("in quotes", "it uses $SEED,", "the arguments a b", "add --yes"))
    assert "SEED had the value of the shell" in hpctui("rerun", inherited, code=1).stderr

    slurm.configure(setup=[NO_ACCOUNTING])
    with package.connect() as cluster:
        with pytest.raises(package.Refused, match=r"(?s)did not keep its command line.*no arguments.*yes=True"):
            cluster.select(lost[0]).rerun()
        monkeypatch.setattr(terminal, "interactive", lambda: True)
        assert "Run that? [y/N]" in CliRunner().invoke(main, ["rerun", lost[1]], input="n\n").stderr
        assert slurm.sh("ls").split().count("hpctui-runs") == 0
        cluster.select(lost[0]).rerun(yes=True).wait()
    hpctui("rerun", lost[1], "--yes", "--wait", code=1)
    assert len(slurm.sh("cat seen").splitlines()) == 6


@pytest.mark.parametrize(
    ("script", "asked_about"),
    [
        ('python fit.py --seed "$SEED" ${lr:-1}', "SEED lr"),
        ("SEED=${SEED:-1}; echo $SEED", "SEED"),
        ("echo seed=$seed", "seed"),
        ("a=1; export B=2; for c in $a; do read -r d e < $B; echo $c $d $e $SLURM_JOB_ID $X; done", ""),
        ("# $OLD\nawk '{print $NF}'; echo \\$PLAIN", ""),
    ],
)
def test_variables_that_only_the_submitting_shell_can_have_set(script, asked_about):
    assert " ".join(outside_job.variables_read(script, "ALL,X=1")) == asked_about


def test_an_outside_job_is_not_rerun_before_its_parent_has_succeeded(slurm):
    parent = sbatch(slurm, "-H -J parent job.sh", "#!/bin/sh\ntest -e mended\n")
    child = slurm.sh(f"sbatch --parsable -d afterok:{parent} --kill-on-invalid-dep=yes --wrap 'touch child'").strip()
    slurm.sh(f"scontrol release {parent}")
    hpctui("wait", child, code=1)
    for setup in ([], [LIVE_ONLY]):
        slurm.configure(setup=setup)
        assert f"needs {parent} (parent) to succeed, which is failed" in hpctui("rerun", child, code=1).stderr
    slurm.sh("touch mended")
    hpctui("rerun", parent, "--wait")
    hpctui("rerun", child, "--wait")
    assert "child" in slurm.files()


async def test_the_dashboard_offers_a_rerun_only_where_it_works_and_shows_its_doubts(slurm):
    await outside(slurm.sh, "srun -J stepwise false </dev/null; true")
    job = await outside(failed, slurm, "-J doubtful job.sh", "#!/bin/sh\necho $SEED; exit 3\n")
    step = (await outside(slurm.sh, "squeue -h --me -t F -n stepwise -S -i -o %i")).split()[0]
    assert "started with srun" in (await outside(hpctui, "rerun", step, code=1)).stderr
    async with dashboard((80, 24)) as screen:
        monitor = screen.app.client.monitor("test")
        await screen.until(lambda: monitor.snapshot.outside)
        assert not await monitor.can_rerun_outside(next(row for row in monitor.snapshot.outside if row.id == step))
        await screen.press("/")
        await screen.type(f"{job}\n")
        await screen.select("doubtful")
        await screen.sees("exit code 3   r reruns it")
        await screen.press("r")
        await screen.sees("Rerun 1 job?", "may not run as it did", "it uses $SEED")


@pytest.mark.parametrize("scheduler", ["slurm", "local"])
def test_a_rerun_keeps_what_was_altered_or_released(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    run = cluster.submit("""
        defaults: {hold: true, time: 5m}
        jobs:
          first: {run: test -e mended}
          second: {after: first, run: 'true', slurm: {directives: [-p batch]}}
          gated: {after: first, run: 'true'}
    """)
    with package.connect() as connected:
        if scheduler == "slurm":
            connected.select(f"{run}/first").alter(queue="debug", time="3m")
            connected.select(f"{run}/second").alter(queue="debug", memory="150M")
        hpctui("release", f"{run}/first", f"{run}/second")
    cluster.reaches(run, {"first": "failed", "second": "blocked", "gated": "blocked"})
    cluster.sh("touch mended")
    hpctui("rerun", run)
    cluster.reaches(run, {"first": "done", "second": "done", "gated": "held"})
    if scheduler == "slurm":
        ids = ",".join(cluster.jobs(run)[name]["id"] for name in ("first", "second"))
        lines = cluster.sh(f"squeue -h -t all -j {ids} -S i -o '%P %l %m'").splitlines()
        assert lines == ["debug 3:00 100M", "debug 5:00 150M"]


def test_a_rerun_keeps_what_was_changed_with_the_schedulers_own_commands(slurm):
    run = slurm.submit("{run: 'false', hold: true, queue: batch, time: 5m}")
    job = slurm.jobs(run)["flow"]["id"]
    slurm.sh(f"scontrol update job {job} partition=debug timelimit=3; scontrol release {job}")
    hpctui("wait", run, code=1)
    hpctui("rerun", run)
    eventually(lambda: slurm.states(run) == {"flow": "failed"})
    assert slurm.sh(f"squeue -h -t all -j {slurm.jobs(run)['flow']['id']} -o '%P %l'") == "debug 3:00\n"


async def test_an_outside_job_that_is_rerun_behind_an_open_question_runs_only_once_more(slurm):
    job = await outside(failed, slurm, "job.sh")
    async with Client() as client:
        plan = await plan_reruns(client, await resolve(client, [job]))
        await outside(hpctui, "rerun", job, "--wait", "--yes", code=1)
        with pytest.raises(package.Refused, match="was submitted again already"):
            await anext(plan.submit(JobSpec(), print))
    assert len(slurm.sh("cat seen").splitlines()) == 2


def test_each_task_keeps_the_log_that_its_whole_array_wrote_to(slurm):
    script = "#!/bin/bash\n#SBATCH -a 1-2 -o all.log --open-mode=append\ncat word; test -e mended\n"
    slurm.sh("echo first > word")
    run = hpctui("submit", slurm.write(script, "job.sh"), "--wait", code=1).stdout.strip()
    slurm.sh("echo second > word; touch mended")
    hpctui("rerun", run, "--wait")
    for index in (1, 2):
        assert hpctui("logs", f"{run}/job.sh[{index}]", "--try", "1").stdout == "first\nfirst\n"
