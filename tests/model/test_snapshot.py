"""Whose jobs a snapshot shows."""

import pytest

from hpctui.model.job import JobStatus, State
from hpctui.model.snapshot import Snapshot


@pytest.mark.parametrize(
    ("user", "run", "owned"),
    [("alice", "", True), ("bob", "", False), ("bob", "fit-ab12", False), ("", "fit-ab12", True), ("", "", False)],
)
def test_a_stored_run_is_the_users_own_before_the_first_poll_too(user, run, owned):
    job = JobStatus("1", "fit", State.RUNNING, user="alice", run=run)
    assert Snapshot(cluster="far", user=user).owns(job) == owned
