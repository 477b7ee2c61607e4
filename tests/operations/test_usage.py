"""What jobs use, on real schedulers. With no GPU here, nvidia-smi is a script that prints its documented CSV."""

import json
import subprocess

import pytest

from hpctui.model.job import JobStatus, State
from hpctui.model.usage import Sample
from hpctui.runfolder.shell import _text
from hpctui.state.usage import usage_warnings
from tests.support.cluster import hpctui
from tests.support.stories import NO_ACCOUNTING, UNTIL_GO, running
from tests.support.waiting import eventually

# It holds 100 MiB, and computes for 5% of the time, which a busy test machine can always give it.
HOLDER = """python3 -c '
import os, time
held = bytes(range(256)) * (100 << 12)
while not os.path.exists("go"):
    until = time.process_time() + 0.01
    while time.process_time() < until: pass
    time.sleep(0.19)'"""
NVIDIA_SMI = """mkdir -p bin; cat > bin/nvidia-smi <<'END'
#!/bin/sh
%s
END
chmod +x bin/nvidia-smi"""


def usage(target):
    return json.loads(hpctui("usage", target, "--json").stdout)


def megabytes(row, key="memory_bytes"):
    return (row[key] or 0) >> 20


def holding(target, least=100):
    return eventually(lambda: [row for row in usage(target) if megabytes(row) >= least], explain=lambda: usage(target))[
        0
    ]


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_use_shows_while_a_job_runs_and_is_kept_after_its_end_without_accounting(use_cluster, scheduler):
    cluster = use_cluster(scheduler, setup=[NO_ACCOUNTING])
    run = running(cluster, json.dumps({"run": HOLDER, "memory": "300M", "cpus": 2}))
    row = holding(run)
    assert (row["name"], row["index"], row["cpus"], row["gpu_percent"]) == ("flow", None, 2, None)
    assert megabytes(row) < 140
    eventually(lambda: 1 <= usage(run)[0]["cpu_percent"] <= 8)
    cluster.sh("touch go")
    hpctui("wait", run)
    assert 100 <= megabytes(usage(run)[0], "peak_memory_bytes") < 140
    assert " of 2 " in hpctui("usage", run).stdout


def test_it_covers_the_steps_of_a_launcher_and_agrees_with_sstat(slurm):
    run = running(slurm, json.dumps({"run": f"srun {HOLDER}", "memory": "400M", "tasks": 2, "nodes": 1}))
    row = holding(run, 200)
    told = slurm.sh(f"sstat -nP --noconvert -j {row['id']}.0 -o TRESUsageInTot").partition("mem=")[2].partition(",")[0]
    assert abs(row["memory_bytes"] - int(told)) < 40 << 20
    eventually(lambda: 3 <= usage(run)[0]["cpu_percent"] <= 16)


def test_of_several_nodes_it_says_which_it_covers(slurm):
    run = running(slurm, json.dumps({"run": HOLDER, "memory": "300M", "tasks": 4, "nodes": 2}))
    row = holding(run)
    first = slurm.sh(f"squeue -h -j {row['id']} -o %B").strip()
    assert (row["covers"], row["cpus"]) == (f"{first}, the first of its 2 nodes", 2)


def test_each_packed_task_has_its_own_use(local):
    work = f"((HPCTUI_INDEX == 1)) || {{ {UNTIL_GO}; }}; {HOLDER}"
    run = running(local, json.dumps({"run": work, "array": "1-2", "pack": {"tasks": 2, "at_once": 2}}))
    eventually(lambda: all(row["memory_bytes"] for row in usage(run)))
    assert holding(run)["index"] == 1
    assert megabytes(usage(run)[1]) < 30


def test_an_outside_job_is_asked_of_the_scheduler_and_a_pending_one_has_no_figures(slurm):
    slurm.sh(f"cat > job.sh <<'END'\n#!/bin/bash\n((SLURM_ARRAY_TASK_ID == 1)) || {{ {UNTIL_GO}; }}\n{HOLDER}\nEND")
    id, held = (slurm.sh(f"sbatch --parsable --mem=300 {flag} job.sh").strip() for flag in ("-a 1-2", "-H"))
    try:
        assert holding(f"{id}_1")["covers"] == "all its nodes, as the scheduler tells it"
        assert 0 < megabytes(eventually(lambda: (row := usage(f"{id}_2")[0])["memory_bytes"] and row)) < 30
        assert {usage(held)[0][key] for key in ("cpu_percent", "memory_bytes", "peak_memory_bytes")} == {None}
    finally:
        slurm.sh(f"scancel {id} {held}")


def test_htcondor_tells_of_a_job_that_cannot_see_the_workdir(use_cluster):
    pool = use_cluster("htcondor")
    run = running(pool, json.dumps({"run": HOLDER, "htcondor": {"transfer_input": []}}))
    eventually(lambda: usage(run)[0]["peak_memory_bytes"], timeout=120)


@pytest.mark.parametrize(
    ("devices", "percent"), [("1", 88), ("0,1", 44), ("GPU-bbbb", 88), ("0", 0), ("2", None), ("", None)]
)
def test_only_the_jobs_own_gpus_count_and_one_with_no_figure_has_none(use_cluster, devices, percent):
    local = use_cluster("local")
    rows = "0, GPU-aaaa-1, 0, 3\n1, GPU-bbbb-2, 88, 2000\n2, GPU-cccc-3, [N/A], [N/A]"
    local.sh(NVIDIA_SMI % f"echo '{rows}'")
    local.configure(setup=[f"export CUDA_VISIBLE_DEVICES={devices} PATH='{local.workdir}/bin':$PATH"])
    run = running(local, f"run: '{UNTIL_GO}'")
    assert holding(run, 1)["gpu_percent"] == percent


def test_a_hanging_nvidia_smi_or_an_unwritable_file_changes_no_result(use_cluster):
    local = use_cluster("local")
    local.sh(NVIDIA_SMI % "touch asked; exec sleep 600")
    local.configure(setup=[f"export CUDA_VISIBLE_DEVICES=0 PATH='{local.workdir}/bin':$PATH"])
    run = local.finish(
        "run: touch hpctui-runs/$(ls hpctui-runs)/try1/use; until [ -e asked ]; do sleep 0.2; done; wait"
    )
    assert hpctui("logs", run, "--stderr").stdout == ""


def test_a_weeks_samples_stay_few_and_evenly_spaced(tmp_path):
    week = f"""file={tmp_path}/use/a.0 began=0 lines=()
        for ((SECONDS = at = 0; at < 7 * 86400; SECONDS = at += 30)); do hpctui_keep_sample "$at 0 0"; done"""
    subprocess.run(["bash", "-c", _text("sample.sh") + week], check=True)
    times = [int(line.split()[0]) for line in (tmp_path / "use/a.0").read_text().splitlines()]
    assert len(times) <= 240
    assert (times[0], times[-1]) == (0, 7 * 86400 - 30)
    assert max(map(int.__sub__, times[1:], times)) < 7 * 86400 / 50


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"cpu_seconds": 3600, "cpu_percent": 100}, ["1 of 16 CPUs busy"]),
        ({"cpu_seconds": 3600, "cpu_percent": 1500}, []),
        ({"cpu_seconds": 14 * 3600, "cpu_percent": 0}, []),
        ({"memory": 950 << 20}, ["95% of memory"]),
        ({"gpu_percent": 0, "gpu_idle_since": 1200}, ["GPU idle for 40m"]),
        ({"gpu_percent": 0, "gpu_idle_since": 3590}, []),
        ({}, []),
    ],
)
def test_waste_and_near_limits_are_said_in_words(figures, words):
    task = JobStatus("1", "a", State.RUNNING, cpus=16, memory=1000)
    assert usage_warnings(task, Sample(3600, 0, host="n1", **figures)) == words


def test_the_quick_tasks_of_a_live_array_are_not_taken_for_what_it_needs(local):
    flow = json.dumps({"run": f"((HPCTUI_INDEX == 1)) || {{ {UNTIL_GO}; }}", "array": "1-2", "time": "10h"})
    local.reaches(run := local.submit(flow), {"flow[1]": "done", "flow[2]": "running"})
    assert "used" not in hpctui("submit", local.write(flow), "--dry-run").stderr
    local.sh("touch go")
    hpctui("wait", run)
    assert "in 2 earlier tasks" in hpctui("submit", local.write(flow), "--dry-run").stderr


def test_a_dry_run_says_what_earlier_runs_used(local):
    flow = json.dumps({"run": HOLDER, "time": "10h", "memory": "16G"})
    assert "used" not in hpctui("submit", local.write(flow), "--dry-run").stderr
    holding(run := running(local, flow))
    local.sh("touch go")
    hpctui("wait", run)
    said = hpctui("submit", local.write(flow), "--dry-run").stderr
    assert "in 1 earlier task; time: 5m, memory: 256M would fit" in said
    assert (
        "task; memory: 256M would fit" in hpctui("submit", local.write(flow.replace("10h", "5m")), "--dry-run").stderr
    )
    fitted = local.write(flow.replace("10h", "5m").replace("16G", "256M"))
    assert "in 1 earlier task\n" in hpctui("submit", fitted, "--dry-run").stderr
