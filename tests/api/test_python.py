"""The public Python API, used as a script or a notebook uses it."""

import asyncio
import inspect
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

import hpctui
from hpctui.model.errors import Unreachable
from hpctui.operations import submit
from tests.support import cluster as commands
from tests.support.waiting import eventually

FLOW = {
    "name": "flow",
    "jobs": {
        "many": {"array": "1-3", "run": "echo out $HPCTUI_INDEX; echo err >&2; [[ $HPCTUI_INDEX != 2 || -e mended ]]"},
        "last": {"after": "many", "run": "echo result > result.txt"},
    },
    "download": ["result.txt"],
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_from_a_dict_to_a_fetched_result(use_cluster, scheduler, tmp_path, capfd):
    place = use_cluster(scheduler)
    with hpctui.connect() as cluster:
        run = cluster.submit(FLOW)
        result = run.wait(timeout="3m")
        assert (bool(result), result.exit_code) == (False, 1)
        assert result.counts == {"failed": 1, "blocked": 1, "done": 2}
        assert result.failures[0].startswith(f"{run.id}/many[2] failed: exit code 1")
        assert run.logs("many[2]") == "out 2\n"
        assert run.logs("many[1-2]", stderr=True) == f"==> {run.id}/many[1] <==\nerr\n\n==> {run.id}/many[2] <==\nerr\n"

        [failed] = [job for job in run.jobs() if job.state == "failed"]
        assert cluster.select(failed.id).logs() == failed.logs() == "out 2\n"
        place.sh("touch mended")
        assert failed.rerun().id == run.id
        assert run.wait(180)
        assert (failed.state, failed.refreshed().state) == ("failed", "done")
        assert run.fetch() == [tmp_path / "result.txt"]
        assert "last" in run.graph()
        assert run.clean(stdout=True, dry_run=True) == run.clean(stdout=True) != []
        assert run.clean(stdout=True) == []
    assert (tmp_path / "result.txt").read_text() == "result\n"
    assert capfd.readouterr() == ("", "")


def test_a_jobs_attributes_are_the_json_keys(local):
    with hpctui.connect("test") as cluster:
        run = cluster.submit(FLOW)
        run.wait()
        # A job is known to be blocked while it may still be on its way out of the scheduler.
        eventually(lambda: not {job.native_state for job in run.jobs()} & {"pending", "running"}, explain=run.jobs)
        jobs = run.jobs()
        assert len(cluster.jobs(history=True)) == 4
        assert cluster.jobs() == []
    printed = json.loads(commands.hpctui("status", run.id, "--json").stdout)
    assert [job.as_json() for job in jobs] == printed
    assert [{key: getattr(job, key) for key in printed[0]} for job in jobs] == printed
    assert repr(jobs[1]) == f"<Job {run.id}/many[2]: failed>"


def test_holding_altering_releasing_and_cancelling_on_slurm(slurm):
    with hpctui.connect() as cluster:
        run = cluster.submit({"name": "a", "run": "sleep 600", "time": "20m", "hold": True})
        [job] = cluster.run(run.id).jobs()
        assert run.alter(time="10m") == [f"{run.id}/a: changed"]
        assert slurm.sh(f"squeue -hj {job.id} -o %l") == "10:00\n"
        assert job.release() == [f"{run.id}/a: released"]
        eventually(lambda: run.counts() == {"running": 1})
        with pytest.raises(hpctui.Refused, match="is running"):
            run.hold()
        with pytest.raises(hpctui.TimedOut, match="timed out, with 1 running"):
            run.wait(timeout=0.1)
        cluster.select(int(job.id)).cancel()
        assert run.wait().counts == {"cancelled": 1}
        assert {node.name for node in cluster.nodes()} == {"n1", "n2", "n3", "n4"}
        assert all(check.ok for check in cluster.doctor())


def test_a_refusal_by_the_scheduler_is_raised_with_its_run(slurm):
    held = {"run": "true", "hold": True}
    slurm.configure(setup=['sbatch() { [[ $* != *scripts/b.sh* ]] && command sbatch "$@"; }'])
    with hpctui.connect() as cluster:
        with pytest.raises(hpctui.NotSubmitted, match="not submitted") as refusal:
            cluster.submit({"jobs": {"a": held, "b": held}})
        assert cluster.run(refusal.value.run).counts() == {"held": 1, "failed": 1}


def test_an_interrupted_submission_names_its_run(local, monkeypatch):
    async def lost(*_):
        raise Unreachable("the link went down")

    monkeypatch.setattr(submit, "send_waiting", lost)
    with hpctui.connect() as cluster:
        with pytest.raises(hpctui.Interrupted) as interruption:
            cluster.submit({"run": "echo once"})
        run = cluster.run(interruption.value.run)
        assert run.wait(120)
        assert run.logs() == "once\n"


@pytest.mark.parametrize(
    "workflow",
    [
        {"run": "true", "memroy": "1G"},
        {"run": "true", "time": 90},
        {"run": "true", "cpus": 1.5},
        {"run": "true", "hold": "perhaps"},
        {"jobs": {"a": {"run": "true", "after": "b"}, "b": {"run": "true", "after": "a"}}},
        {"jobs": {"a": {"run": "true", "command": ["true"]}, "b": {}}},
        {"run": "true", "slurm": {"directives": ["--array=1-3"]}},
        {"run": "a\0b"},
        {},
    ],
)
def test_a_dict_gets_the_messages_of_a_file(workflow, tmp_path):
    (tmp_path / "workflow.yaml").write_text(yaml.safe_dump(workflow, sort_keys=False))
    of_file = commands.hpctui("render", "workflow.yaml", "--scheduler", "slurm", code=2).stderr
    with pytest.raises(hpctui.BadInput) as refusal:
        hpctui.render(workflow, scheduler="slurm")
    assert sorted(str(refusal.value).splitlines()) == sorted(line.split(": ", 1)[1] for line in of_file.splitlines())


def test_python_values_reach_the_job_as_text(local):
    values = [1e-5, 7, "0012", "true", "a\tb \n", "$(no) `x` é😀", Path("x/y"), ""]
    workflow = {"command": ["printf", "%s|", *values], "args": {"flag": True, "off": False, True: "x"}}
    with hpctui.connect() as cluster:
        run = cluster.submit(workflow)
        assert run.wait()
        assert run.logs() == "".join(f"{value}|" for value in [*values, "--flag", "--on", "x"])


def test_what_no_file_can_hold_is_refused():
    endless = {"run": "true"}
    endless["env"] = endless
    for workflow, message in [
        ({"run": "true", "env": {"A": object()}}, "env.A: takes text"),
        (endless, "inside itself"),
    ]:
        with pytest.raises(hpctui.BadInput, match=message):
            hpctui.graph(workflow)


def test_bad_arguments_are_errors_of_hpctui(local):
    with hpctui.connect() as cluster:
        run = cluster.submit({"name": "a", "run": "false"})
        run.wait()
        for call, error, message in [
            (lambda: cluster.run("nothing-2345"), hpctui.Refused, "there is no run or job"),
            (lambda: cluster.run(f"{run.id}/a"), hpctui.BadInput, "not the id of a run"),
            (lambda: cluster.submit("missing.yaml"), hpctui.BadInput, "can't read it"),
            (lambda: cluster.submit({"run": "true", "cluster": "other"}), hpctui.BadInput, "for the cluster other"),
            (lambda: run.logs("b"), hpctui.BadInput, 'has no job "b"'),
            (lambda: run.rerun(memory="lots"), hpctui.BadInput, "memory: .* not an amount"),
            (lambda: run.alter(time="1h"), hpctui.Refused, "only your own pending"),
            (lambda: hpctui.render({"run": "true"}, scheduler="slrum"), hpctui.BadInput, 'did you mean "slurm"'),
        ]:
            with pytest.raises(error, match=message):
                call()
    with pytest.raises(hpctui.Error, match="closed"):
        run.jobs()


async def test_a_handle_does_not_wait_for_a_later_job_with_its_id(slurm):
    job_id = slurm.sh("sbatch --parsable --wait -J later --wrap true").strip()
    async with hpctui.connect_async() as cluster:
        handle = await cluster.select(job_id)
        assert await handle.wait()
        handle._selection = replace(handle._selection, jobs=[replace(handle._selection.jobs[0], name="earlier")])
        with pytest.raises(hpctui.Refused, match="there is no run or job"):
            await handle.wait()


async def test_the_blocking_api_works_inside_an_event_loop_and_leaves_no_thread(local):
    before = set(threading.enumerate())
    with hpctui.connect() as cluster:
        run = cluster.submit({"run": "echo one; echo two"})
        assert "".join(run.follow_log()) == "one\ntwo\n"
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name == "hpctui"]


async def test_the_asynchronous_api_waits_for_several_runs_at_once(local):
    cluster = await hpctui.connect_async("test")
    try:
        runs = await asyncio.gather(*(cluster.submit({"run": f"exit {code}"}) for code in (0, 3)))
        assert [bool(result) for result in await asyncio.gather(*(run.wait() for run in runs))] == [True, False]
        assert [job.exit_code for job in await (await cluster.run(runs[1].id)).jobs()] == [3]
    finally:
        await cluster.close()


@pytest.mark.parametrize("name", ["Cluster", "JobSet", "Run", "Job"])
def test_the_two_apis_have_the_same_methods(name):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: list(inspect.signature(method).parameters) for name, method in found if name[0] != "_"}

    assert methods(getattr(hpctui, name)) == methods(getattr(hpctui, f"Async{name}"))


def test_importing_loads_nothing_else():
    program = "import sys; before = set(sys.modules); import hpctui; print(*set(sys.modules) - before)"
    assert {name.partition(".")[0] for name in python(program).split()} <= {"hpctui", "importlib", "warnings"}
    assert "hpctui.model" not in python(program)
    used = python("import sys, hpctui; hpctui.connect; print(*sys.modules)").split()
    assert not {"textual", "rich", "asyncssh", "click"}.intersection(used)


def test_a_type_checker_knows_the_api(tmp_path):
    (tmp_path / "use.py").write_text(
        "import hpctui\n"
        "with hpctui.connect() as cluster:\n"
        "    run = cluster.submit({'run': 'true'})\n"
        "    reveal_type(run.rerun(memory='8G').jobs()[0].exit_code)\n"
        "    run.wait(time_out=3)\n"
    )
    said = subprocess.run([sys.executable, "-m", "mypy", "use.py"], capture_output=True, text=True).stdout
    assert 'use.py:4: note: Revealed type is "int | None"' in said
    assert 'use.py:5: error: Unexpected keyword argument "time_out"' in said
    assert "Found 1 error" in said
