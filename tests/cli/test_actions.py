"""What cancel, hold, release, rerun and clean say. The contract suite has what they do on each scheduler."""

from tests.support.cluster import hpctui
from tests.support.stories import wait_that_says


def test_cancel_stops_live_jobs_and_removes_nothing(local):
    run = local.submit("""
        jobs:
          early: {run: 'true'}
          long: {after: early, run: 'echo partial; touch begun; sleep 600'}
          next: {after: long, run: touch next}
          finally: {after_any: long, run: touch finally}
    """)
    local.reaches(run, {"long": "running"})
    local.sh("until [ -e begun ]; do sleep 0.1; done")
    assert f"{run}/early: already ended (done)" in hpctui("cancel", run).stdout
    hpctui("wait", run, code=1)
    assert local.states(run) == {"early": "done", "long": "cancelled", "next": "cancelled", "finally": "cancelled"}
    assert not local.files() & {"next", "finally"}
    assert hpctui("logs", f"{run}/long").stdout == "partial\n"


def test_hold_and_release(local):
    run = local.submit("{name: one, hold: true, run: touch ran}")
    local.reaches(run, {"one": "held"})
    with wait_that_says(run, "is held", code=0):
        assert "ran" not in local.files()
        assert hpctui("release", run).stdout == f"{run}/one: released\n"
    assert "already ended" in hpctui("hold", run, code=1).stdout


def test_rerun_repeats_only_what_failed_and_what_follows(local):
    run = local.finish(
        """
        jobs:
          first: {run: echo first >> ran}
          many:
            after: first
            array: 1-4
            run: echo many$HPCTUI_INDEX | tee -a ran; [[ $(ls) == *fixed* || $HPCTUI_INDEX == [13] ]]
          twin: {after_each: many, array: 1-4, run: echo twin$HPCTUI_INDEX >> ran}
          last: {after: twin, run: echo last >> ran}
        """,
        code=1,
    )
    local.sh(": >ran; touch fixed")
    hpctui("rerun", run, "--wait")
    assert sorted(local.sh("cat ran").split()) == ["last", "many2", "many4", "twin2", "twin4"]
    assert set(local.states(run).values()) == {"done"}
    logs = f"hpctui-runs/{run}/logs"
    assert {f"{logs}/many.2.out", f"{logs}/many.try2.2.out"} <= local.files()
    assert "nothing here has failed" in hpctui("rerun", run, code=1).stderr


def test_clean_removes_the_chosen_kinds_and_never_results(local):
    run = local.submit("{name: a, array: 1-2, run: 'until [ -e go ]; do sleep 0.2; done; echo > result.out'}")
    assert "clean it once it has ended" in hpctui("clean", run, "--yes", code=1).stderr
    local.sh("touch go")
    hpctui("wait", run)
    home = f"hpctui-runs/{run}"
    local.sh(f"touch {home}/logs/mine.out")
    before = local.files()
    hpctui("clean", run, "--dry-run")
    hpctui("clean", run, code=1)
    assert local.files() == before
    hpctui("clean", run, "--stdout", "--yes")
    assert before - local.files() == {f"{home}/logs/a.1.out", f"{home}/logs/a.2.out"}
    hpctui("clean", run, "--yes")
    assert {path for path in local.files() if "/logs/" in path or "/scripts/" in path} == {f"{home}/logs/mine.out"}
    assert local.states(run) == {"a[1]": "done", "a[2]": "done"}
    hpctui("clean", run, "--forget", "--yes")
    assert local.files() == {"go", "result.out", f"{home}/logs/mine.out"}
    hpctui("status", run, code=1)
