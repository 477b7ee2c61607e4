"""A submit file does under hpctui what it does under condor_submit."""

import re
from pathlib import Path

import pytest

from tests.differential.routes import BY_HAND, FAILS_ONCE, all_alike, by_every_route
from tests.support.cluster import hpctui

PROBE = Path(__file__).with_name("probe.sh").read_text()
DOCUMENTED = "SHLVL OLDPWD _ HPCTUI_INDEX".split()
RECORD = """ExitCode ExitBySignal RequestCpus RequestMemory RequestDisk JobPrio JobUniverse In Out Err Iwd KillSig
    Experiment Rank NiceUser""".split()


@pytest.fixture
def condor(use_cluster):
    return use_cluster("htcondor")


def left_behind(job):
    """Its files once it has ended, without what no two jobs share."""
    job.outcome()
    unwanted = "|".join([*DOCUMENTED, r"_CONDOR_(ANCESTOR_\w+|SLOT|JOB_PIDS)", "SSH_(CLIENT|CONNECTION)"])
    return {
        name: re.sub(r"dir_[0-9]+", "SCRATCH", re.sub(rf"(?m)^({unwanted})=.*\n", "", text)).splitlines()
        for name, text in job.files().items()
    }


def record(job):
    return job.general(job.sh(f"(condor_q {job.id} -af:l {' '.join(RECORD)}; condor_history -limit 1 {job.id} "
                              f"-af:l {' '.join(RECORD)}) | head -n 1"))  # fmt: skip


def lines_of(files, name):
    return next(lines for key, lines in files.items() if key.rpartition(" ")[0] == name)


def test_a_job_on_the_shared_file_system(condor):
    text = """\
        executable = bin/probe
        arguments = "'a b' '' 'it''s' ""quoted"" *"
        environment = "FRUIT='a fig' PATH=/nowhere code=7"
        input = five.txt
        output = job.out
        error = job.err
        should_transfer_files = NO
        request_memory = 64
        request_disk = 1000
        priority = 2
        rank = Memory
        +Experiment = "x"
        queue
    """
    program = f"#!/bin/bash\necho $PATH >seen.path; PATH=/usr/bin:/bin\n{FAILS_ONCE}\n{PROBE}exit 3\n"
    jobs = by_every_route(condor, "job.sub", text, files={"bin/probe": program, "five.txt": "1\n2\n3\n4\n5\n"})
    files = all_alike(jobs, left_behind)
    assert lines_of(files, "seen.arguments") == ["[a b]", "[]", "[it's]", '["quoted"]', "[*]"]
    assert (lines_of(files, "seen.stdin"), lines_of(files, "seen.path")) == (list("12345"), ["/nowhere"])
    assert "ExitCode = 3" in all_alike(jobs, record)
    assert all_alike(jobs, lambda job: job.outcome()) == [("failed", 3)]
    assert all_alike(jobs, lambda job: hpctui("logs", job.run or job.id).stdout) == "to stdout\n"


def test_a_job_with_file_transfer(condor):
    text = """\
        executable = bin/probe
        arguments = one two
        input = five.txt
        output = job.out
        error = job.err
        should_transfer_files = YES
        transfer_input_files = data/table.csv
        transfer_output_remaps = "copy.csv = data/copy.csv"
        queue
    """
    program = f"#!/bin/bash\n{PROBE}cp table.csv copy.csv\n"
    files = {"bin/probe": program, "five.txt": "1\n2\n3\n4\n5\n", "data/table.csv": "a,b\n"}
    jobs = by_every_route(condor, "job.sub", text, files=files, routes=[BY_HAND, "submit", "import"])
    files = all_alike(jobs, left_behind)
    assert (lines_of(files, "seen.stdin"), lines_of(files, "data/copy.csv")) == (list("12345"), ["a,b"])
    assert all_alike(jobs, lambda job: job.outcome()) == [("done", 0)]


def test_the_signal_that_a_job_asked_for_arrives_once_and_ends_it_without_success(condor):
    text = "executable = wait.sh\nkill_sig = SIGHUP\nshould_transfer_files = NO\nqueue\n"
    program = "#!/bin/bash\ntrap 'echo saved >>said; exit 0' HUP\necho ready >said\nwhile :; do sleep 1 & wait; done\n"
    jobs = by_every_route(condor, "job.sub", text, files={"wait.sh": program}, routes=[BY_HAND, "submit", "import"])
    for job in jobs.values():
        job.says("said", "ready")
        job.sh(f"condor_rm {job.id}")
        job.says("said", "saved")
    assert all_alike(jobs, lambda job: job.outcome()[0][0]) == "cancelled"
    assert lines_of(all_alike(jobs, left_behind), "said") == ["ready", "saved"]
    for route in ("submit", "import"):
        assert ".exit.0." not in jobs[route].sh("ls hpctui-runs/*/try1/tasks/*")


def test_getenv_gives_the_login_environment_and_the_submit_files_own_wins(condor):
    text = 'executable = probe\ngetenv = true\nenvironment = "LOGNAME=other"\nshould_transfer_files = NO\nqueue\n'
    jobs = by_every_route(condor, "job.sub", text, files={"probe": f"#!/bin/bash\n{PROBE}"}, routes=[BY_HAND, "submit"])
    assert {"USER=alice", "LOGNAME=other"} <= set(lines_of(all_alike(jobs, left_behind), "seen.environment"))
