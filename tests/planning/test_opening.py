"""Native job scripts: submitted as they are, and imported. The scripts are invented, in the styles of sites' guides."""

import contextlib
import json
import re
import shlex

import pytest

from hpctui.planning.importing import import_script
from hpctui.planning.opening import open_workflow
from tests.support.cluster import hpctui

HEADERS = {
    "long": """\
#SBATCH --job-name=serial_test    # Job name
#SBATCH --mail-user=alice@example.org   # it's an address alone, so no mail
#SBATCH --ntasks=1
#SBATCH --mem=1gb
#SBATCH --time=00:05:00
#SBATCH --output=serial_%j.log
""",
    "short": """\
# Request two nodes
#SBATCH -J "my job"
#SBATCH -N2 -n 4 -c2

##SBATCH -p gpu
# #SBATCH -t 99
#SBATCH\t-p debug
#SBATCH -t 10
#SBATCH -A physics
#SBATCH -D ./
""",
    "spaces": """\
#SBATCH --job-name spaced
#SBATCH --time 1-2
#SBATCH --mem-per-cpu 200M
#SBATCH --gres gpu:a100:1
#SBATCH --mail-type=begin
#SBATCH --mail-type=END,FAIL
#SBATCH --mail-user alice@example.org
#SBATCH--comment="a # b"
""",
    "ranges": """\
#SBATCH -J ranges
#SBATCH --nodes=2-3
#SBATCH --ntasks-per-node=2
#SBATCH --time=UNLIMITED
#SBATCH --time=1:30
#SBATCH --array=0-8:4%2
#SBATCH --mail-type=TIME_LIMIT
#SBATCH --mail-type=END
#SBATCH --no-requeue
""",
}
REQUEST = """JobName Account QOS Partition TimeLimit NumNodes NumCPUs NumTasks CPUs/Task ReqTRES NtasksPerN:B:S:C
    MinMemoryNode MinMemoryCPU TresPerNode MailUser MailType ArrayTaskId ArrayTaskThrottle Requeue Comment""".split()


def request(cluster, job_id):
    shown = cluster.sh(f"scontrol -o show job {job_id}; scancel {job_id}")
    fields = dict(re.findall(r"(\S+?)=(.*?)(?= +\S+=|\s*$)", shown))
    assert fields["JobState"] == "PENDING"
    return {key: fields.get(key) for key in REQUEST}


def submitted_request(cluster, path):
    job = json.loads(hpctui("submit", path, "--json").stdout)["jobs"][0]
    return request(cluster, job["id"].partition("_")[0])


def imported(cluster, script):
    return cluster.write(hpctui("import", script).stdout, "imported.yaml")


def run(path, code=0):
    run = hpctui("submit", path).stdout.strip()
    hpctui("wait", run, "--timeout", "120", code=code)
    return run


@pytest.mark.parametrize("style", HEADERS)
def test_slurm_gets_the_same_request_from_sbatch_from_submit_and_after_import(slurm, style):
    text = f"#!/bin/bash\n#SBATCH --hold\n{HEADERS[style]}\ntrue\n#SBATCH --mem=9G\n"
    wanted = request(slurm, slurm.sh(f"printf %s {shlex.quote(text)} | sbatch --parsable").strip())
    script = slurm.folder / "job.sbatch"
    script.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert submitted_request(slurm, script) == wanted
    assert submitted_request(slurm, imported(slurm, script)) == wanted


def test_a_scripts_directives_beat_the_clusters_defaults(use_cluster):
    slurm = use_cluster("slurm", defaults={"memory": "2G", "nodes": 1, "time": "7m"})
    script = slurm.write("#!/bin/sh\n#SBATCH -H --mem-per-cpu=300 -N 2-3\ntrue\n", "job.sbatch")
    got = submitted_request(slurm, script)
    assert (got["MinMemoryCPU"], got["NumNodes"], got["TimeLimit"]) == ("300M", "2-3", "00:07:00")


@pytest.mark.parametrize("convert", [False, True])
def test_its_array_its_own_logs_and_its_folder_hold(slurm, convert):
    slurm.sh("mkdir data")
    folder = f"{slurm.workdir}/data"
    text = f"""\
        #!/bin/bash
        #SBATCH -J fit -a 3-4 -o %x_%a.out -D '{folder}'
        false | cat
        false
        echo "$SLURM_ARRAY_TASK_ID in $PWD"
        """
    script = slurm.write(text, "job.sbatch")
    run_id = run(imported(slurm, script) if convert else script)
    assert slurm.sh("cat data/fit_3.out data/fit_4.out") == f"3 in {folder}\n4 in {folder}\n"
    assert hpctui("logs", f"{run_id}/fit[4]").stdout == f"4 in {folder}\n"
    slurm.sh("rm -rf data")


def test_a_script_that_changes_folder_still_has_our_logs(slurm):
    slurm.sh("mkdir data")
    run_id = run(slurm.write("#!/bin/bash\n#SBATCH --chdir=data\npwd\n", "job.sbatch"))
    assert hpctui("logs", run_id).stdout == f"{slurm.workdir}/data\n"


def test_an_htcondor_file_runs_as_it_is_and_after_import(use_cluster):
    condor = use_cluster("htcondor")
    text = "# Two tasks\nexecutable = /bin/echo\narguments = task $(Process)\noutput = echo.$(Process)\nqueue 2\n"
    script = condor.write(text, "echo.sub")
    for path in (script, imported(condor, script)):
        run(path)
        assert condor.sh("cat echo.0 echo.1 && rm echo.0 echo.1") == "task 0\ntask 1\n"


@pytest.mark.parametrize(
    ("text", "output", "code"),
    [
        ("false\necho on\n", "on\n", 0),
        ("#!/bin/bash -e\nfalse\necho on\n", "", 1),
        ("#!/bin/bash\necho last\nfalse\n", "last\n", 1),
        ("#!/bin/bash -l\nshopt -q login_shell && echo login\n", "login\n", 0),
        ("#!/bin/bash\nshopt -s extglob\ncase b in @(a|b)) echo matched;; esac\n", "matched\n", 0),
        ("#!/usr/bin/env python3\n#SBATCH -t 5\nSCRIPT = '$HOME'\nSCRIPT\nprint(SCRIPT)\n", "$HOME\n", 0),
        ("#!/bin/bash\n#SBATCH -a 7\necho $SLURM_ARRAY_TASK_ID\n", "7\n", 0),
        ("#!/bin/bash\n#BSUB -J 'a[7]'\necho $LSB_JOBINDEX\n", "7\n", 0),
        ("#!/bin/bash\n#PBS -t 7\necho $PBS_ARRAYID\n", "7\n", 0),
    ],
)
def test_an_imported_script_does_what_the_script_did(local, text, output, code):
    run_id = run(imported(local, local.write(text, "job.sh")), code)
    assert hpctui("logs", run_id).stdout.endswith(output)
    assert bool(hpctui("logs", run_id).stdout) == bool(output)


def test_comments_and_unknown_directives_are_kept(tmp_path):
    script = tmp_path / "job"
    script.write_text("#!/bin/bash\n# Fits.\n#SBATCH -t 5 # enough\n##SBATCH -p gpu\n#SBATCH -C fast\nls # all\n")
    (job,) = import_script(script).jobs.values()
    assert job.run.splitlines()[1:] == ["# Fits.", "# -t 5: enough", "##SBATCH -p gpu", "ls # all"]
    assert (job.time, job.native) == (300, {"slurm": {"directives": ["-C fast", "--output=slurm-%j.out"]}})


def test_a_plain_script_starts_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/where.sh").write_text("pwd > here\n")
    monkeypatch.chdir(tmp_path)
    hpctui("submit", "bin/where.sh", "-c", "local", "--wait")
    assert (tmp_path / "here").read_text() == f"{tmp_path}\n"


@pytest.mark.parametrize("name", ["flow", "flow.txt", "flow.YAML"])
def test_a_workflow_is_one_whatever_its_ending(tmp_path, name):
    (tmp_path / name).write_text("#SBATCH -t 5\nrun: ls\nqueue: short\n")
    assert [job.run for job in open_workflow(tmp_path / name).workflow.jobs.values()] == ["ls"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "run: ls\n", "no job script"),
        ("notes.txt", "buy milk\n", "no job script"),
        ("a.sh", "#!/bin/sh\n# later\n", "nothing to run"),
        ("a.sh", "#!/bin/sh\n\0", "a program, not a script"),
    ],
)
def test_what_is_no_script_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in hpctui("import", tmp_path / name, code=2).stderr


def test_trailing_blanks_around_a_scripts_body_change_nothing_of_its_import(tmp_path):
    script, header, body = tmp_path / "job.sbatch", "#!/bin/bash\n#SBATCH -p debug\n\n", "echo one\n\necho two\n"
    script.write_text(header + body)
    clean = hpctui("import", script).stdout
    script.write_text(header.replace("\n", " \t\n") + body + "  \n")
    assert hpctui("import", script).stdout == clean
    assert "run: |" in clean


@pytest.mark.parametrize("data", ["a\tb\t\n\t\t\nc \n", "a\rb\n"])
def test_a_here_document_is_kept_byte_for_byte_in_a_script_and_its_import(local, data):
    script = local.write("", "job.sh")
    script.write_bytes(f"#!/bin/bash\ncat <<END >>'{local.folder}/out'\n{data}END".encode())
    (local.folder / "job.yaml").write_text(hpctui("import", script).stdout)
    for name in ("job.sh", "job.yaml"):
        with contextlib.chdir(local.folder):
            hpctui("submit", name, "--wait")
    assert (local.folder / "out").read_bytes() == 2 * data.encode()


@pytest.mark.parametrize("line", ["--arr=1-3", "--ar 1-3", "-a1-3", "--array=[1-3]"])
def test_every_spelling_that_sbatch_takes_makes_the_array(slurm, line):
    text = f"#!/bin/bash\n#SBATCH {line} -M testbed -o /dev/null\ntrue\n"
    slurm.sh(f"sbatch --test-only <<'END'\n{text}END")
    run = hpctui("submit", slurm.write(text, "job.sh"), "--wait").stdout.strip()
    assert list(slurm.states(run)) == ["job.sh[1]", "job.sh[2]", "job.sh[3]"]


def test_a_refused_directive_is_named_by_its_line(slurm):
    path = slurm.write("#!/bin/bash\n#SBATCH -t 5\n#SBATCH --clusters=other\ntrue\n", "job.sh")
    assert "job.sh:3: " in (said := hpctui("submit", path, code=2).stderr) and "SLURM_CLUSTERS=other" in said
    path = slurm.write("#!/bin/bash\n#SBATCH -t 5\n\n#SBATCH --wait\ntrue\n", "job.sh")
    assert all("job.sh:4: " in hpctui(command, path, code=2).stderr for command in ("import", "submit"))
