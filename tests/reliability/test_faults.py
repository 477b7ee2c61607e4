import pytest

from tests.reliability import faults
from tests.reliability.judge import Facts, judge
from tests.reliability.submissions import PURGES, Submission

# Waits for a lost submission are cut short, which makes the races of revoking more likely, not less.
IMPATIENT = {
    "hpctui.tracking.advancing.SUBMIT_TIMEOUT": 3,
    "hpctui.tracking.session.MISSING_GRACE": 0,
    "hpctui.state.attempt_state.FOLDER_WRITE_TIMEOUT": 10,
}
SAMPLE = [
    ("slurm", "chain", "reuse", "finished", {"failing": {"a": 3}}),
    ("slurm", "array", "reuse", "seen", {"failing": {"a2": 4}}),
    ("slurm", "chain", "reuse", "live", {}),
    ("slurm", "fork", "purge", "finished", {"purge": PURGES["records"]}),
    ("slurm", "chain", "purge", "claimed", {"purge": PURGES["empty"], "nth": 2, "then": "dies"}),
    ("slurm", "pairs", "restart", "live", {"failing": {"a1": 5}}),
    ("slurm", "chain", "restart", "claimed", {"nth": 2}),
    ("slurm", "chain", "second", "written", {"then": "dies"}),
    ("slurm", "fork", "second", "claimed", {"then": "stalls", "failing": {"a": 6}}),
    ("slurm", "chain", "cut", "written", {}),
    ("slurm", "single", "cut", "packet", {"nth": 60}),
    ("slurm", "chain", "kill", "answered", {}),
    ("slurm", "array", "crash", "claimed", {}),
    ("slurm", "chain", "crash", "writing", {}),
    ("slurm", "single", "freeze", "claimed", {}),
    ("htcondor", "single", "restart", "live", {"failing": {"a": 7}}),
    ("slurm", "fork", "restart", "live", {"retry": 2, "flaky": {"a": 1}, "failing": {"b": 3}}),
    *[("slurm", "pairs", "kill", "answered", {"limited": True, "nth": 2})] * 2,
    ("htcondor", "chain", "restart", "live", {"retry": 1, "flaky": {"a": 1}}),
    ("htcondor", "chain", "crash", "claimed", {}),
    ("htcondor", "array", "crash", "answered", {}),
]


@pytest.mark.timeout(600)
def test_no_fault_doubles_or_loses_a_job_or_falsifies_its_state(own_testbed, tmp_path):
    submissions = [Submission(f"s{number}", *what, **keys) for number, (*what, keys) in enumerate(SAMPLE)]
    facts, reused_ids = faults.run(own_testbed, submissions, tmp_path, IMPATIENT)
    figures, wrong = judge(facts)
    assert wrong == []
    assert figures["submissions: struck"] >= len(SAMPLE) - 1
    assert reused_ids >= 4
    assert figures["retries"] == 4
    assert figures["ran under a new token"] >= 2
    assert figures["first: never ran, not submitted"] >= 1
    assert figures["second: ran, failed with its own exit code"] >= 4
    assert figures["second: cancelled by the reset of ids"] >= 1


@pytest.mark.parametrize(
    ("starts", "state", "exit_code", "evidence"),
    [
        pytest.param([[1, 2, 0], [3, 4, 0]], "done", 0, [], id="doubled"),
        pytest.param([], "done", 0, [], id="done without a start"),
        pytest.param([[1]], "done", 0, [], id="done without an end"),
        pytest.param([[1, 2, 3]], "done", 0, [], id="done after a failure"),
        pytest.param([[1, 2, 0]], "failed", 1, [], id="failed after a success"),
        pytest.param([[1, 2, 3]], "failed", 1, [], id="another job's exit code"),
        pytest.param([[1, 2, 0]], "cancelled", None, [], id="cancelled by nobody"),
        pytest.param([], "waiting", None, [], id="never sent"),
        pytest.param([[1, 2, 0]], "unknown", None, ["try1/tasks/a/0.exit.0.1.2.7"], id="unknown despite a record"),
        pytest.param([[1, 2, 0]], "unknown", None, ["try1/claims/a"], id="unknown despite a receipt"),
    ],
)
def test_the_judge_objects_even_after_a_purge(starts, state, exit_code, evidence):
    each = Submission("s", "slurm", "single", "purge", "live", code=0, run="s-2345", purged=["changed"])
    report = {"a": {"id": "1", "state": state, "exit_code": exit_code, "reason": None, "stdout": ""}}
    looks = dict.fromkeys(["early", "first", "second"], report)
    _, wrong = judge([Facts(each, {"a": starts} if starts else {}, ["try1/plan.json", *evidence], [], looks)])
    assert wrong


@pytest.mark.parametrize(
    ("purged", "gave_up", "is_true"), [(["x"], ["a"], True), (["x"], [], False), ([], ["a"], False)]
)
def test_a_retry_may_fail_unstarted_only_after_a_purge_and_if_slurm_says_so(purged, gave_up, is_true):
    each = Submission("s", "slurm", "single", "purge", "live", failing={"a": 3}, retry=1, purged=purged)
    looks = {"first": {"a": {"id": "1", "state": "failed", "exit_code": 1, "reason": None}}}
    assert bool(Facts(each, {"a": [[1, 2, 3]]}, [], [], looks, gave_up=gave_up).outcome("a", "first")) == is_true
