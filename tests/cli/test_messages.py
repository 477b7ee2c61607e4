"""What the commands say of failures, arrays, slips and very long output."""

import subprocess
import sys

import pytest

import hpctui as api
from hpctui.state.diagnosis import last_exception
from tests.support.cluster import hpctui
from tests.support.terminal import in_terminal


def test_a_failure_is_named_by_its_exception(local):
    run = local.finish(f"{{array: 1-2, run: '{sys.executable} -c 1/0'}}", code=1)
    [_, row] = hpctui("status", run).stdout.splitlines()
    assert "≤ " in row and row.endswith("ZeroDivisionError (exit code 1)")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("Traceback\n  x\ntorch.cuda.OutOfMemoryError: no room\nsrun: error: n1: task 0: Exited\n", "OutOfMemoryError"),
        ("KeyError: 1\n\nDuring that\n[rank0]: ValueError\n", "ValueError"),
        ("KeyError: handled\n" + "went on\n" * 5, ""),
        ("    raise ValueError(x)\n", ""),
    ],
)
def test_only_an_exception_at_the_end_of_a_log_counts(log, name):
    assert last_exception(log) == name


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("cluster", "put it at the top of the file"),
        ("ports", "use one of"),
        ("outputs", 'did you mean "creates"?'),
        ("tiem", 'did you mean "time"?'),
        ("memroy", 'did you mean "memory"?'),
    ],
)
def test_an_unknown_key_gets_only_a_likely_hint(local, key, advice):
    assert advice in hpctui("render", local.write(f"jobs: {{a: {{run: x, {key}: y}}}}"), code=2).stderr


def test_a_huge_array_is_too_large(local):
    assert "too large" in hpctui("render", local.write("{run: x, array: 1-99999999999}"), code=2).stderr


def test_the_tail_of_an_endless_line_is_cut_and_says_so(local):
    run = local.finish("run: head -c 5000000 /dev/zero | tr '\\0' x; printf end")
    result = hpctui("logs", run, "--tail", "10")
    assert len(result.stdout) == 1 << 20 and result.stdout.endswith("xend") and "very long" in result.stderr


def test_a_closed_stdout_is_no_error(local):
    done = subprocess.run(["bash", "-c", '"$0" -m hpctui status --json >&-', sys.executable], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_render_spares_a_terminal_the_tracking_files(local):
    with in_terminal("render", str(file := local.write("run: echo hello"))) as terminal:
        assert terminal.exit_code() == 0
        assert b"echo hello" in terminal.shown and b"==> track.sh" not in terminal.shown and b"--all" in terminal.shown
    assert "==> track.sh" in hpctui("render", file).stdout


def test_a_missing_input_or_output_is_named_in_the_row_and_an_empty_log_points_to_stderr(local):
    run = local.finish("jobs: {a: {run: 'true', reads: [in.txt]}, b: {run: 'true', creates: [out.txt]}}", code=1)
    assert {name: job["reason"] for name, job in local.jobs(run).items()} == {
        "a": "it reads in.txt, which is not there",
        "b": "it exited with 0, but did not create out.txt",
    }
    assert "--stderr shows its errors" in hpctui("logs", f"{run}/a").stderr


def test_a_workflow_that_has_no_file_is_not_rerun_as_if_updated(local):
    with api.connect() as cluster:
        run = cluster.submit({"run": "false"}).id
    hpctui("wait", run, code=1)
    assert "was not submitted from a saved file" in hpctui("rerun", run, "--update", code=1).stderr
