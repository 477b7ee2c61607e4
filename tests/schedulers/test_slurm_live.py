"""Jobs that were submitted with plain sbatch, as real Slurm lists them."""

import json
import shlex

import pytest

from tests.support.cluster import hpctui
from tests.support.waiting import eventually


@pytest.fixture
def sbatch(slurm):
    ids = []

    def submit(*options, body="true"):
        ids.append(slurm.sh(shlex.join(["sbatch", "--parsable", *options, "--wrap", body])).strip())
        return ids[-1]

    yield submit
    slurm.sh(f"scancel {' '.join(ids)}")


def status(*ids):
    return json.loads(hpctui("status", *ids, "--json").stdout)


def test_held_tasks_are_told_from_the_pending_ones_that_squeue_joins_them_with(sbatch):
    array = sbatch("--array=1-5", "--begin=now+1hour")

    def states():
        return [job["state"] for job in status(array)]

    hpctui("hold", f"{array}_1", f"{array}_4")
    assert states() == ["held", "pending", "pending", "held", "pending"]
    hpctui("release", f"{array}_4")
    assert states() == ["held", *["pending"] * 4]


def test_case_1_and_2_delimiters_and_line_breaks_in_fields(slurm, sbatch):
    names = ["before", "sort|uniq", "first\n999|x|RUNNING", "$\na\x1fb", "after"]
    slurm.sh("mkdir 'a|b'")
    ids = [sbatch("-H", "-J", name, "-D", "a|b", "--comment", "first\n999|x|RUNNING") for name in names]
    jobs = status(*ids)
    assert [(job["id"], job["name"], job["state"]) for job in jobs] == [
        (*each, "held") for each in zip(ids, names, strict=True)
    ]
    assert jobs[1]["stdout"] == f"{slurm.workdir}/a|b/slurm-{ids[1]}.out"
    table = hpctui("status", *ids)
    assert (len(table.stdout.splitlines()), table.stderr) == (1 + len(ids), "")


def test_case_3_who_cancelled_comes_from_the_accounting(slurm, sbatch):
    job = sbatch("-H", "-J", "sort|uniq\nx")
    uid = slurm.sh(f"scancel {job}; id -u").strip()
    slurm.configure(setup=["squeue() { :; }"])
    # 22.05 may record the end a few seconds before the name.
    eventually(lambda: "CANCELLED" in slurm.sh(f"sacct -nX -j {job} -o jobname,state | grep -v allocation; true"))
    [past] = status(job)
    assert (past["name"], past["state"], past["reason"]) == ("sort|uniq\nx", "cancelled", f"by user {uid}")


def test_case_4_array_ranges_are_counted_and_cancelled(slurm, sbatch):
    long = ",".join(str(n * n) for n in range(60))  # far over the 64 bytes at which Slurm cuts a range by default
    ids = [sbatch("-H", "-a", array) for array in ("5-40%4", "1-3,7,10-12", "0-20:5%2", long)]
    jobs = status(*ids)
    assert [sum(job["id"].startswith(f"{id}_") for job in jobs) for id in ids] == [36, 7, 5, 60]
    hpctui("cancel", f"{ids[1]}_7", ids[0], ids[2], ids[3])
    left = slurm.sh(f"squeue -hr -j {','.join(ids)} -o %i").split()
    assert sorted(left) == sorted(f"{ids[1]}_{n}" for n in (1, 2, 3, 10, 11, 12))


def test_case_25_logs_are_where_slurm_put_them(slurm, sbatch):
    patterns = ["%x-%A.log", "%x_%3a.out", "100%%.out", "%u.%j.out", "%x-%A.%N.log"]
    ids = [sbatch("-J", "fit", "-a", "7", "-o", each, body=f"echo {n}") for n, each in enumerate(patterns)]
    hpctui("wait", *ids)
    assert [hpctui("logs", f"{id}_7").stdout for id in ids] == ["0\n", "1\n", "2\n", "3\n", "4\n"]
