"""The commands' output and exit codes, on the local scheduler unless a test says otherwise."""

import json
import re
import subprocess
import sys
from datetime import datetime
from importlib import resources

import pytest
import yaml
from click.testing import CliRunner

from hpctui.cli.main import main
from hpctui.files.settings import config_path, state_folder
from tests.support import sshd
from tests.support.cluster import hpctui

KEYS = "cluster id run name index label parameters state reused native_state reason exit_code submitted".split()
KEYS += "started ended stdout stderr attempts".split()


def process(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )


def test_the_diamond_runs_on_local_with_no_settings_at_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = resources.files("hpctui") / "presets/examples/diamond.yaml"
    result = hpctui("submit", example, "-c", "local", "--wait", "--json")
    answer = json.loads(result.stdout)
    assert [job["name"] for job in answer["jobs"]] == ["prepare", *["simulate"] * 8, "series", "report"]
    assert all(list(job) == KEYS and job["state"] == "done" and job["run"] == answer["run"] for job in answer["jobs"])
    assert datetime.fromisoformat(answer["jobs"][0]["started"]).utcoffset() is not None
    assert (tmp_path / answer["run"] / "results/report").read_text().startswith("darts:  3.1")
    assert json.loads(hpctui("status", answer["run"], "--summary", "--json").stdout) == {"done": 11}
    assert not config_path(None).exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs:\n  a: {run: x, after: b}\n  b: {run: x, after: a}", "a -> b -> a"),
        ("jobs:\n  a: {run: x}\n  a: {run: y}", "flow.yaml:3:"),
        ("jobs:\n  a: {run: x, after: nobody}", "flow.yaml:2: jobs.a.after"),
        ("run: x\ntime: 1:30", 'flow.yaml:2: jobs.flow.time: "1:30" could be 1h30m or 1m30s'),
        ("run: [", "flow.yaml:"),
        ("run: x\ncwd: ~/there", "flow.yaml:2:"),
    ],
)
def test_a_bad_file_exits_with_2_and_submits_nothing(local, text, message):
    assert message in hpctui("submit", local.write(text), code=2).stderr.replace("→", "->")
    assert local.files() == set()


def test_an_unreachable_host_exits_with_3_in_one_line(tmp_path, local):
    with sshd.started(tmp_path) as server:
        local.configure(host=server.name, ssh_config=str(server.ssh_config), scheduler="slurm")
    for command in (["status"], ["submit", local.write("run: x")], ["wait", "x-2345"]):
        done = process("-m", "hpctui", *command)
        assert (done.returncode, done.stdout) == (3, "")
        assert "can't reach login" in done.stderr
        assert done.stderr.count("\n") == 1
    assert "FAIL login" in hpctui("doctor", code=3).stdout
    local.configure(host=None, scheduler="local")


def test_with_no_scheduler_a_command_says_how_to_choose():
    assert "`-c local`" in hpctui("status", code=2).stderr


def test_status_lists_live_jobs_and_on_request_ended_ones(local):
    ended = local.finish("{name: ended, run: exit 3}", code=1)
    live = local.submit("{name: live, run: 'true', hold: true}")
    assert [job["run"] for job in json.loads(hpctui("status", "--json").stdout)] == [live]
    table = hpctui("status", "--history").stdout
    assert f"{ended}/ended" in table
    assert "exit code 3" in table


def test_logs_tail_and_follow(local):
    run = local.submit("{name: a, run: 'seq 100000; sleep 2; echo last'}")
    assert hpctui("logs", run, "-f").stdout.splitlines() == [*map(str, range(1, 100001)), "last"]
    assert hpctui("logs", run, "--tail", "2").stdout == "100000\nlast\n"
    assert hpctui("logs", run, "--tail", "50000").stdout.startswith("50002\n")
    assert hpctui("logs", run, "--tail", "999999").stdout.startswith("1\n")
    closed = subprocess.run(f"{sys.executable} -m hpctui logs {run} | head -1", shell=True, capture_output=True)
    assert (closed.stdout, closed.stderr) == (b"1\n", b"")


def test_the_logs_of_an_array_come_in_order_and_a_missing_one_is_named(local):
    run = local.finish("{name: a, array: 1-4, run: 'printf t$HPCTUI_INDEX; test $HPCTUI_INDEX != 2'}", code=1)
    assert list(local.jobs(run)) == ["a[1]", "a[2]", "a[3]", "a[4]"]
    hpctui("clean", f"{run}/a[1]", "--yes")
    shown = hpctui("logs", run)
    assert shown.stdout == "\n".join(f"==> {run}/a[{index}] <==\nt{index}" for index in (2, 3, 4))
    assert shown.stderr.startswith(f"{run}/a[1] has no log: ")


def test_the_json_of_submit_has_the_states_of_the_queue(slurm):
    [job] = json.loads(hpctui("submit", slurm.write("{run: x, hold: true}"), "--json").stdout)["jobs"]
    assert job["state"] == "held"


def test_a_script_starts_in_the_current_folder_and_a_workflow_in_the_workdir(local, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = hpctui("submit", local.write("#!/bin/sh\npwd\n", "job.sh"), "--wait").stdout.strip()
    assert hpctui("logs", script).stdout == f"{tmp_path}\n"
    assert hpctui("logs", local.finish("script: job.sh")).stdout == f"{local.workdir}\n"


def test_a_workflow_from_a_pipe_fetches_into_the_current_folder(local, tmp_path):
    command = [sys.executable, "-m", "hpctui", "submit", "/dev/stdin", "--wait"]
    done = subprocess.run(
        command, input="{run: touch got, download: got}", capture_output=True, text=True, cwd=tmp_path
    )
    assert hpctui("fetch", done.stdout.strip()).stdout == f"{tmp_path}/got\n"


def test_a_folder_whose_name_is_not_utf8_is_refused(local):
    (local.folder / "caf\udce9").mkdir()
    assert "name is not UTF-8" in hpctui("submit", local.write("run: x", "caf\udce9/flow.yaml"), code=2).stderr


def test_tasks_that_never_ran_are_reported_together(slurm):
    flow = slurm.write("jobs: {a: {array: 1-3, run: 'false'}, b: {array: 1-3, after_each: a, run: x}}")
    said = hpctui("submit", flow, "--wait", code=1)
    assert said.stderr.endswith(f"{said.stdout.strip()}/b[1-3] blocked: a failed\n")


def test_tasks_with_ids_of_their_own_show_none_of_them(use_cluster):
    run = use_cluster("htcondor").finish("{array: 1-2%2, run: 'true'}")
    assert hpctui("status", run).stdout.splitlines()[1].split()[:3] == ["several", f"{run}/flow[1-2]", "done"]


def test_hold_and_release_of_a_run_mean_the_jobs_that_have_not_started(local):
    run = local.submit("jobs: {a: {run: 'true'}, b: {run: sleep 600}, c: {run: x, after: b}}")
    local.reaches(run, {"a": "done", "b": "running"})
    assert f"{run}/c: held" in hpctui("hold", run).stdout
    assert f"{run}/c: released" in hpctui("release", run).stdout
    hpctui("hold", f"{run}/b", f"{run}/c", code=1)
    hpctui("release", f"{run}/a", code=1)


def test_a_timeout_is_only_for_what_is_still_live(local):
    hpctui("wait", local.finish("run: 'true'"), "--timeout", "0")
    hpctui("wait", local.submit("{run: x, hold: true}"), "--timeout", "0", code=3)


@pytest.mark.parametrize(
    ("keys", "warned"),
    [
        ("env: {PATH: $HOME/bin}", "env.PATH"),
        ("env: {DATA: ~/data}", "env.DATA"),
        ("cwd: $SCRATCH/out", "cwd"),
        ("logs: logs/$HPCTUI_INDEX", "logs"),
        ("cwd: out/$lr/$HPCTUI_INDEX\nsweep: {lr: [1, 2]}\nenv: {PRICE: 5$}", None),
    ],
)
def test_a_variable_that_will_not_be_expanded_gets_a_warning(local, keys, warned):
    said = hpctui("render", local.write(f"run: x\n{keys}")).stderr
    assert f"flow.yaml:2: warning: jobs.flow.{warned}: " in said if warned else not said


def test_what_render_saves_submits_without_hpctui_and_only_once(slurm, tmp_path):
    flow = slurm.write("jobs: {a: {run: echo a >> ran}, b: {after: a, array: 1-2, run: echo b >> ran}}")
    assert "#SBATCH --array=1-2" in hpctui("render", flow).stdout
    hpctui("render", flow, "--out", tmp_path / "saved")
    subprocess.run(
        ["scp", "-q", "-r", "-F", slurm.node.ssh_config, tmp_path / "saved", f"{slurm.node.host}:{slurm.workdir}"],
        check=True,
    )
    assert slurm.sh("./submit.sh").split()[::2] == ["a", "b"]
    assert "submitted already" in slurm.sh("./submit.sh 2>&1 || true")
    hpctui("wait", slurm.sh("ls hpctui-runs").strip())
    assert slurm.sh("cat ran").split() == ["a", "b", "b"]


def test_the_whole_request_reaches_slurm(slurm):
    run = slurm.submit("""
        name: request
        run: 'true'
        hold: true
        queue: gpu
        account: physics
        qos: normal
        time: 1h30m
        memory: 1.5G
        nodes: 1
        tasks: 2
        cpus: 3
        gpus: a100:2
        email: someone@example.org
        slurm: {directives: [--comment=hello]}
    """)
    shown = slurm.sh(f"scontrol show job {slurm.jobs(run)['request']['id']}").split()
    assert set(shown) >= {
        *("JobName=request", "Partition=gpu", "Account=physics", "QOS=normal", "TimeLimit=01:30:00", "NumTasks=2"),
        *("MinMemoryNode=1.50G", "CPUs/Task=3", "TresPerNode=gres/gpu:a100:2", "MailUser=someone@example.org"),
        *("MailType=END,FAIL", "Comment=hello"),
    }


def test_setup_runs_before_modules_and_env_after(slurm):
    slurm.sh("mkdir mods; printf '#%%Module\\nsetenv FROM module\\nsetenv BOTH module\\n' > mods/tool")
    slurm.finish("""{setup: 'module use "$PWD/mods"', modules: tool, env: {BOTH: env}, run: echo $FROM $BOTH > got}""")
    assert slurm.sh("cat got") == "module env\n"


def test_a_mistyped_queue_stops_the_whole_workflow(slurm):
    flow = slurm.write("jobs:\n  a: {run: x}\n  b: {run: x, after: a, queue: nope}")
    assert "flow.yaml:3: jobs.b: Slurm says: invalid partition" in hpctui("submit", flow, code=2).stderr
    assert slurm.files() == set()


def test_render_needs_no_connection_with_a_scheduler_or_a_site(local):
    flow = local.write("{run: x, time: 1h}")
    assert "#BSUB -W" in hpctui("render", flow, "--scheduler", "LSF").stdout
    assert "#PBS -l walltime=01:00:00" in hpctui("render", flow, "--site", "polaris").stdout
    rejected = hpctui("render", local.write("run: x\nmemory: 1G"), "--site", "frontera", code=2)
    assert "flow.yaml:2: jobs.flow.memory: frontera refuses jobs with --mem" in rejected.stderr


def test_doctor_passes_a_good_cluster_and_names_a_bad_workdir(slurm):
    assert "FAIL" not in hpctui("doctor").stdout
    slurm.configure(workdir="/proc/nowhere")
    assert "FAIL workdir" in hpctui("doctor", code=1).stdout
    slurm.configure(workdir="$UNSET/x")
    assert re.search("FAIL workdir +UNSET: unbound variable", hpctui("doctor", code=1).stdout)
    assert "used: UNSET: unbound variable" in hpctui("submit", slurm.write("run: x"), code=1).stderr


def test_an_unexpected_error_goes_to_a_file(monkeypatch):
    monkeypatch.setattr("hpctui.cli.options.Client", lambda *_: 1 / 0)
    result = CliRunner().invoke(main, ["status"])
    assert result.exit_code == 1
    assert "Traceback" not in result.stderr
    assert "ZeroDivisionError" in (state_folder() / "errors.log").read_text()


def test_status_on_this_machine_imports_neither_textual_nor_asyncssh():
    imported = process("-X", "importtime", "-m", "hpctui", "status", "-c", "local").stderr
    assert "hpctui.tracking.poll" in imported
    assert not {"textual", "rich", "asyncssh"} & {line.split("|")[-1].strip() for line in imported.splitlines()}


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_an_example_and_takes_the_common_options(name):
    shown = hpctui(name, "--help").stdout
    assert f"Example: hpctui {name}" in shown
    assert "-c, --cluster" in shown
    assert "--config" in shown


def test_the_schema_is_there_to_mend_bad_settings(local):
    local.configure(poll="30")
    hpctui("status", code=2)
    assert json.loads(hpctui("schema", "settings").stdout)["title"] == "hpctui settings"


def test_version_schema_and_completion(monkeypatch):
    assert hpctui("--version").stdout.startswith("hpctui, version ")
    assert "jobs" in json.dumps(yaml.safe_load(hpctui("schema").stdout))
    for name, value in {"_HPCTUI_COMPLETE": "bash_complete", "COMP_WORDS": "hpctui sub", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert process("-m", "hpctui").stdout == "plain,submit\n"


@pytest.mark.parametrize("directive", ["--array=1-9", "--arr=1-9", "-a 1-9"])
def test_an_array_that_slurm_would_make_behind_our_back_is_refused(local, directive):
    flow = local.write(f"{{run: x, slurm: {{directives: ['{directive}']}}}}")
    assert "use the `array` key" in hpctui("render", flow, "--scheduler", "slurm", code=2).stderr


def test_a_warning_that_holds_for_many_jobs_is_said_once(local):
    flow = local.write("defaults: {memory: 1G}\njobs: {a: {run: x}, b: {run: x}, c: {run: x}}")
    [warning] = hpctui("render", flow).stderr.splitlines()
    assert warning.endswith("flow.yaml:1: warning: jobs.a.memory: it has no effect on `local` (and 2 more like it)")
