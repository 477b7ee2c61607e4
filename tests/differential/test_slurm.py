"""A script does under hpctui what it does under sbatch."""

import re
import shlex
from pathlib import Path

from tests.differential.routes import BY_HAND, FAILS_ONCE, THROUGH_HPCTUI, all_alike, by_every_route
from tests.support.cluster import hpctui
from tests.support.waiting import eventually

PROBE = Path(__file__).with_name("probe.sh").read_text()
ARGUMENTS = ("a b", "", "--flag", "it's $HOME *")
OF_THE_MOMENT = """
    SLURM_JOB_START_TIME SLURM_JOB_END_TIME SLURM_TASK_PID SLURM_NODELIST SLURM_JOB_NODELIST SLURMD_NODENAME HOSTNAME
    SLURM_TOPOLOGY_ADDR SSH_CLIENT SSH_CONNECTION SLURM_JOB_GPUS CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
    ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK""".split()
DOCUMENTED = "SHLVL OLDPWD _ HPCTUI_INDEX".split()
RECORD = """JobName Account QOS Partition JobState ExitCode TimeLimit TimeMin Nice Requeue NumNodes NumCPUs NumTasks
    CPUs/Task ReqTRES MinMemoryNode MinMemoryCPU TresPerNode OverSubscribe Contiguous Comment WorkDir StdIn StdOut
    StdErr MailUser MailType ExcNodeList""".split()


def left_behind(job):
    """Its files once it has ended, without the variables that no two jobs share."""
    job.outcome()
    files = job.files()
    unwanted = "|".join([*OF_THE_MOMENT, *DOCUMENTED])
    return {
        name: re.sub(rf"(?m)^({unwanted})=.*\n", "", text).splitlines() if "environment" in name else text
        for name, text in files.items()
    }


def record(job):
    shown = job.general(job.sh(f"scontrol -o show job {job.id}"))
    fields = dict(re.findall(r"(\S+?)=(.*?)(?= +\S+=|\s*$)", shown))
    return {key: fields.get(key) for key in RECORD}


def text_of(files, name):
    return next(text for key, text in files.items() if key.rpartition(" ")[0] == name)


def test_a_script_without_directives(slurm):
    body = f"#!/bin/bash\n{FAILS_ONCE}\n{PROBE}cp slurm-$SLURM_JOB_ID.out kept\nexit 3\n"
    jobs = by_every_route(slurm, "job.sh", body, *ARGUMENTS)
    files = all_alike(jobs, left_behind)
    assert text_of(files, "seen.arguments") == "".join(f"[{each}]\n" for each in ARGUMENTS)
    assert text_of(files, "kept") == text_of(files, "slurm-ID.out") == "to stdout\nto stderr\n"
    assert all_alike(jobs, record)["ExitCode"] == "3:0"
    assert all_alike(jobs, lambda job: job.outcome()) == [("failed", 3)]
    assert all_alike(jobs, lambda job: hpctui("logs", job.run or job.id).stdout) == "to stdout\nto stderr\n"


def test_a_script_with_its_own_folder_input_logs_and_environment(slurm):
    """The two times are equal, as the limit would else depend on which of Slurm's schedulers starts the job."""
    body = f"""#!/bin/sh
#SBATCH --chdir=data --input=five.txt -o %x.log -e %x-%j.err
#SBATCH --export=NONE --propagate=NONE --nice=3 --no-requeue --comment="a b"
#SBATCH -N1 -n2 -c2 --mem-per-cpu=50M --time=4 --time-min=4 --gres=gpu:1 -x n1
cd "$SLURM_SUBMIT_DIR"; {FAILS_ONCE}; cd data
exec 9<&-
{PROBE}
echo earlier >step.txt; srun -n1 -o step.txt /bin/echo later
FRUIT=fig srun -n1 /bin/sh -c 'echo "[$FRUIT]"'
"""
    jobs = by_every_route(slurm, "job.sbatch", body, "x", files={"data/five.txt": "1\n2\n3\n4\n5\n"})
    jobs["rerun"].outcome()
    jobs["rerun"].sh(f"find data -name '*.err' ! -name '*-{jobs['rerun'].id}.err' -delete")
    files = all_alike(jobs, left_behind)
    assert text_of(files, "data/seen.stdin") == "1\n2\n3\n4\n5\n"
    assert text_of(files, "data/step.txt") == "later\n"
    assert all_alike(jobs, record)["JobState"] == "COMPLETED"
    assert all_alike(jobs, lambda job: hpctui("logs", job.run or job.id).stdout) == "to stdout\n[]\n"


def test_each_task_sees_the_whole_array(slurm):
    body = f"""#!/bin/bash
#SBATCH --array=1-7:3 -o task%a.log
[ $SLURM_ARRAY_TASK_ID = 4 ] && {FAILS_ONCE}
env | grep ^SLURM_ARRAY_TASK | sort
"""
    files = all_alike(by_every_route(slurm, "job.sh", body), left_behind)
    assert re.findall("=(.*)", text_of(files, "task4.log")) == ["3", "4", "7", "1", "3"]


def test_each_signal_arrives_once_and_a_trap_may_end_the_job_well(slurm):
    names = "HUP INT QUIT USR1 USR2 ALRM URG XCPU".split()
    body = f"""#!/bin/bash
#SBATCH --output=/dev/null
{FAILS_ONCE}
for name in {" ".join(names)}; do trap "echo $name >>signals" $name; done
trap 'echo saved >>signals; exit 0' TERM
echo ready >signals
while :; do sleep 1 & wait; done 2>/dev/null
"""
    jobs = by_every_route(slurm, "job.sh", body)
    everyone = " ".join(job.id for job in jobs.values())
    for name, flag in [("ready", ""), *zip(names, ["--batch", "--full", *["--batch"] * 2, "--full"] * 2, strict=False)]:
        slurm.sh(f"scancel {flag} --signal={name} {everyone}") if flag else None
        for job in jobs.values():
            job.says("signals", name)
    slurm.sh(f"scancel --batch --signal=TERM {everyone}")
    assert text_of(all_alike(jobs, left_behind), "signals").split() == ["ready", *names, "saved"]
    assert all_alike(jobs, lambda job: job.outcome()) == [("done", 0)]


def test_a_cancelled_job_that_leaves_politely_has_no_record_of_success(slurm):
    body = "#!/bin/bash\ntrap 'echo saved >>said; exit 0' TERM\necho ready >said\nwhile :; do sleep 1 & wait; done\n"
    jobs = by_every_route(slurm, "job.sh", body, routes=[BY_HAND, "submit", "import"])
    for job in jobs.values():
        job.says("said", "ready")
        job.sh(f"scancel {job.id}")
    assert all_alike(jobs, lambda job: job.outcome()[0][0]) == "cancelled"
    assert all_alike(jobs, lambda job: job.sh("cat said")) == "ready\nsaved\n"
    for route in ("submit", "import"):
        assert ".exit.0." not in jobs[route].sh("ls hpctui-runs/*/try1/tasks/*")


def test_a_script_finds_its_folder_and_submits_itself(slurm):
    body = f"""#!/bin/sh
{FAILS_ONCE}
path=$(scontrol show job $SLURM_JOB_ID | awk -F= '/Command=/ {{print $2}}')
. "$(dirname "$path")/lib.sh"
echo "$WORD from $path and $(squeue -h -j $SLURM_JOB_ID -o %o)"
sbatch --parsable --hold "$0" >../next-$(basename "$PWD")
"""
    jobs = by_every_route(slurm, "job.sh", body, files={"lib.sh": "WORD=fig\n"})
    assert all_alike(jobs, lambda job: job.outcome()) == [("done", 0)]
    legs = {route: job.sh('cat ../next-$(basename "$PWD")').strip() for route, job in jobs.items()}
    try:
        # This machine shares no folders with the cluster, so the script is taken to lie in the workdir.
        assert text_of(all_alike(jobs, left_behind), "slurm-ID.out") == "fig from FOLDER/job.sh and FOLDER/job.sh\n"
        for route in THROUGH_HPCTUI:
            assert slurm.sh(f"scontrol write batch_script {legs[route]} -") == body
            assert [(job["run"], job["state"]) for job in slurm.jobs(legs[route]).values()] == [(None, "held")]
        hpctui("cancel", *legs.values())
        eventually(lambda: not slurm.sh(f"squeue -h -j {shlex.quote(','.join(legs.values()))}"))
    finally:
        slurm.sh(f"scancel {' '.join(legs.values())}")


def test_a_program_under_srun_gets_the_jobs_environment_whatever_is_exported(use_cluster):
    slurm = use_cluster("slurm", setup=["export SBATCH_EXPORT=NONE"])
    run = slurm.finish("{env: {FRUIT: fig}, sweep: {N: [7]}, command: [printenv, FRUIT, N], launcher: srun}")
    assert hpctui("logs", run).stdout == "fig\n7\n"


def test_a_rerun_keeps_the_failed_log_and_gets_the_memory_that_was_asked_for(slurm):
    body = f"""#!/bin/bash
#SBATCH -o fixed.log -c2 --mem-per-cpu=50M
echo "${{SLURM_MEM_PER_CPU:-no}} for each, ${{SLURM_MEM_PER_NODE:-no}} in all"
{FAILS_ONCE}
true
"""
    jobs = by_every_route(slurm, "job.sh", body, files={"fail-once": ""}, routes=[BY_HAND, "submit", "import"])
    for job in jobs.values():
        assert job.outcome() == [("failed", 9)]
        job.run = hpctui("rerun", job.run or job.id, "--memory", "1G").stdout.strip()
    for job in jobs.values():
        assert job.outcome() == [("done", 0)]
        assert job.sh("cat fixed.log hpctui-runs/*/logs/*.out") == "no for each, 1024 in all\n50 for each, no in all\n"
