"""Jobs that were submitted with plain sbatch, as real Slurm lists them."""

import json
import shlex

import pytest

from hpctui.model.indices import IndexSet
from tests.support.cluster import hpctui
from tests.support.stories import another_machine, counted, once, ran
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


FORGETS_THE_DONE = 'squeue() { command squeue "$@" -t PD,R,CG,CA; }'


def cancel_the_rest_by_index(slurm, array):
    """Lets task 0 of 0-2 finish. Slurm then lists what is left of the array as a cancelled job with no tasks."""
    slurm.sh(f"scontrol release {array}_0")
    eventually(lambda: "COMPLETED" in slurm.sh(f"sacct -nX -j {array}_0 -o state"))
    slurm.sh(f"scancel {array}_[1-2]")
    assert slurm.sh(f"squeue -h -t CA -j {array} -o %K") == "N/A\n"
    slurm.configure(setup=[FORGETS_THE_DONE])


def test_the_cancelled_rest_of_an_array_does_not_speak_for_tasks_that_are_done(slurm):
    run = slurm.submit(counted({"a": {"array": "0-2", "hold": True}}))
    cancel_the_rest_by_index(slurm, slurm.jobs(run)["a[0]"]["id"].partition("_")[0])
    assert (slurm.states(run), ran(slurm)) == ({"a[0]": "done", "a[1]": "cancelled", "a[2]": "cancelled"}, once("a0"))


def test_the_cancelled_rest_of_an_outside_array_is_no_job_of_its_own(slurm, sbatch):
    array = sbatch("-H", "--array=0-2")
    cancel_the_rest_by_index(slurm, array)
    expected = {"wrap[0]": "done", "wrap[1]": "cancelled", "wrap[2]": "cancelled"}
    eventually(lambda: slurm.states(array) == expected, explain=lambda: slurm.states(array))


def test_a_heterogeneous_job_is_led_by_its_first_component(slurm):
    script = slurm.write("#!/bin/sh\n#SBATCH -H -n1 --mem=50\n#SBATCH hetjob\n#SBATCH -n2 --mem=50\ntrue\n", "het.sh")
    run = hpctui("submit", script).stdout.strip()
    [job] = slurm.jobs(run).values()
    first = slurm.sh(f"scontrol show job {job['id']}").partition("\n\n")[0]
    assert first.startswith(f"JobId={job['id']} HetJobId={job['id']} ") and f"StdOut={job['stdout']}" in first
    assert slurm.jobs(f"{job['id']}+1") == slurm.jobs(run)
    hpctui("cancel", run)
    assert slurm.sh(f"squeue -h -j {job['id']} -t PD") == ""


def test_an_outside_job_is_rerun_in_the_folder_that_it_ran_in(slurm):
    job = slurm.sh("mkdir sub; printf '#!/bin/sh\\n#SBATCH -D sub\\npwd\\n' | sbatch --parsable -H").strip()
    slurm.sh(f"scancel {job}")
    run = hpctui("rerun", job, "--wait").stdout.strip()
    assert hpctui("logs", run).stdout == f"{slurm.workdir}/sub\n"


def test_a_job_of_a_run_is_not_rerun_as_one_from_outside(slurm, monkeypatch, tmp_path):
    run = slurm.submit("{run: 'true', hold: true}")
    [job] = slurm.jobs(run).values()
    hpctui("cancel", run)
    another_machine(monkeypatch, tmp_path)
    assert f"is a job of the run {run}; rerun that" in hpctui("rerun", job["id"], code=1).stderr


def test_a_log_that_was_written_again_after_its_job_is_not_cleaned(slurm, sbatch):
    def offered(job):
        return hpctui("clean", "--dry-run", job).stdout.split("\n")[:-1]

    first, later = (sbatch("-H", "-o", "out.txt") for _ in range(2))
    end = slurm.sh(f"scancel {first}; touch out.txt; date +%s").strip()
    eventually(lambda: int(slurm.sh("date +%s")) > int(end))
    slurm.sh(f"scancel {later}")
    assert (offered(first), offered(later)) == ([], [f"{slurm.workdir}/out.txt"])
    # Invented: a stat that takes only BSD's flags.
    bsd = """stat() { [[ $1 == -f && $2 == '%m %N' ]] && command stat -c '%Y %n' "${@:3}"; }"""
    slurm.configure(setup=[bsd])
    assert offered(later) == [f"{slurm.workdir}/out.txt"]
    slurm.sh("touch -d '1 hour' out.txt")
    for setup in ([], [bsd]):
        slurm.configure(setup=setup)
        assert offered(later) == []
    slurm.configure(setup=["stat() { false; }"])
    assert "`stat` cannot tell" in hpctui("clean", "--yes", later, code=1).stderr


def test_delimiters_and_line_breaks_in_fields(slurm, sbatch):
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


def test_who_cancelled_comes_from_the_accounting(slurm, sbatch):
    job = sbatch("-H", "-J", "sort|uniq\nx")
    slurm.sh(f"scancel {job}")
    slurm.configure(setup=["squeue() { :; }"])
    # 22.05 may record the end a few seconds before the name.
    eventually(lambda: "CANCELLED" in slurm.sh(f"sacct -nX -j {job} -o jobname,state | grep -v allocation; true"))
    [past] = status(job)
    assert (past["name"], past["state"], past["reason"]) == ("sort|uniq\nx", "cancelled", "by you")


def test_a_job_of_snakemake_goes_by_its_rule(slurm, sbatch):
    job = sbatch("-H", "-J", name := "0b1f6f0e-3c1a-4d5e-9f60-2a7b8c9d0e1f", "--comment", "rule_align_wildcards_S07")
    assert any(line.split()[:3] == [job, "align", "S07"] for line in hpctui("status").stdout.splitlines())
    assert status(job)[0]["name"] == name


def test_array_ranges_are_counted_and_cancelled(slurm, sbatch):
    long = ",".join(str(n * n) for n in range(60))  # far over the 64 bytes at which Slurm cuts a range by default
    ids = [sbatch("-H", "-a", array) for array in ("5-40%4", "1-3,7,10-12", "0-20:5%2", long)]
    jobs = status(*ids)
    assert [sum(job["id"].startswith(f"{id}_") for job in jobs) for id in ids] == [36, 7, 5, 60]
    hpctui("cancel", f"{ids[1]}_7", ids[0], ids[2], ids[3])
    left = slurm.sh(f"squeue -hr -j {','.join(ids)} -o %i").split()
    assert sorted(left) == sorted(f"{ids[1]}_{n}" for n in (1, 2, 3, 10, 11, 12))


def test_logs_are_where_slurm_put_them(slurm, sbatch):
    patterns = ["%x-%A.log", "%x_%3a.out", "100%%.out", "%u.%j.out", "%x-%A.%N.log", "log-%N.txt", "%r-%S.log"]
    ids = [sbatch("-J", "fit", "-a", "7", "-o", each, body=f"echo {n}") for n, each in enumerate(patterns)]
    hpctui("wait", *ids)
    assert [hpctui("logs", f"{id}_7").stdout for id in ids] == [f"{n}\n" for n in range(len(ids))]
    assert slurm.sh(f"cat {shlex.quote(status(ids[5])[0]['stdout'])}") == "5\n"

    # Where Slurm has no host name either, the log is the one match that was written while the job ran.
    slurm.configure(setup=["sinfo() { :; }"])
    slurm.sh("touch -d yesterday log-old.txt")
    assert [hpctui("logs", id).stdout for id in ids[4:6]] == ["4\n", "5\n"]
    slurm.sh("touch -r log-login1.txt log-old.txt")
    assert "has no log" in hpctui("logs", ids[5], code=1).stderr


def test_arrays_too_long_to_write_or_too_wide_for_scancel_go_in_and_are_cancelled(slurm):
    scattered = sorted({n * 5 + n * n % 3 for n in range(1000, 1820)})
    arrays = {"wide": "1-65537", "stepped": "1-3000:2", "scattered": ",".join(map(str, scattered))}
    run = slurm.submit(counted({name: {"array": array, "hold": True} for name, array in arrays.items()}))

    def queued(name):
        lines = slurm.sh(f"SLURM_BITSTR_LEN=0 squeue -h -t PD -n {name} -O ArrayTaskID:@,Command:").splitlines()
        return [IndexSet.parse(line.partition("@")[0]) for line in lines if run in line]

    assert (queued("stepped"), IndexSet.union(queued("scattered"))) == (
        [IndexSet.parse("1-3000:2")],
        IndexSet.of(scattered),
    )
    assert queued("wide") == [IndexSet.parse("1-65537")]
    hpctui("cancel", run)
    assert [*queued("wide"), *queued("stepped"), *queued("scattered")] == []
