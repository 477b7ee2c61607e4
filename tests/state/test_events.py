"""The `notify` command, while a command waits."""

import json

import pytest

from hpctui.files.settings import config_path
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, impatient, without_feeder


@pytest.fixture
def notify(local):
    """Sets up a script beside the settings."""
    with config_path(None).open("a") as settings:
        settings.write("notify: [./tell.sh]\n")
    script = config_path(None).with_name("tell.sh")
    script.write_text('#!/bin/sh\ncat >> "$0.told"\n')
    script.chmod(0o755)
    return script


def told(script):
    lines = (path := script.with_name("tell.sh.told")).read_text().splitlines()
    path.unlink()
    return [(event["event"], event["run"], [job["name"] for job in event["jobs"]]) for event in map(json.loads, lines)]


def test_submit_and_rerun_tell_of_their_own_jobs_however_soon_they_end(local, notify):
    flow = local.write("jobs: {a: {run: test -e mended}, b: {run: 'false'}}")
    run = hpctui("submit", flow, "--wait", code=1).stdout.strip()
    ended = ("run_ended", run, ["a", "b"])
    assert sorted(told(notify)) == [("job_failed", run, ["a"]), ("job_failed", run, ["b"]), ended]
    local.sh("touch mended")
    hpctui("rerun", f"{run}/a", "--wait", code=1)
    assert [(event, run, sorted(jobs)) for event, run, jobs in told(notify)] == [ended]


def test_wait_tells_only_of_its_targets(local, notify, monkeypatch):
    impatient(monkeypatch)
    without_feeder(monkeypatch)
    other = local.submit(f"{{name: other, run: '{UNTIL_GO}; false'}}")
    first = local.submit("{name: first, run: x, hold: true}")
    settings = config_path(None).read_text()
    config_path(None).write_text(settings.replace("    poll:", "    max_jobs: 2\n    poll:"))
    # Kept back until `wait` runs, it makes the other run fail, and ends after that.
    ended = f"until ls hpctui-runs/{other}/try1/tasks/other/*.exit.*; do sleep 0.2; done"
    run = local.submit(f"{{name: mine, run: 'touch go; {ended}'}}", code=3)
    hpctui("cancel", first)
    hpctui("wait", run, "--quiet")
    assert told(notify) == [("run_ended", run, ["mine"])]


def test_a_command_that_cannot_run_is_reported_and_changes_no_outcome(local, notify):
    notify.chmod(0o644)
    assert "tell.sh: Permission denied" in hpctui("submit", local.write("run: 'true'"), "--wait").stderr
    assert "FAIL notify" in hpctui("doctor", code=2).stdout
