"""What is suggested for a job's next attempt."""

import pytest

from hpctui.model.job import Cause, JobStatus, State
from hpctui.state.diagnosis import better_request


@pytest.mark.parametrize(
    ("cause", "seconds", "used", "time", "memory"),
    [
        (Cause.MEMORY, 5, None, None, 400),
        (Cause.MEMORY, 5, 200, None, 400),
        (Cause.MEMORY, 5, 488, None, 768),
        (Cause.TIME, 140, 17, 240, None),
        (Cause.TIME, 300, 17, 480, None),
        (None, 60, 17, 120, 200),
        (None, 110, 190, 300, 512),
    ],
)
def test_it_is_more_than_was_reached_and_no_more_than_a_request_that_had_room(cause, seconds, used, time, memory):
    state = State.FAILED if cause else State.DONE
    job = JobStatus(
        "1", "a", state, cause=cause, started=0, ended=seconds, time_limit=120, memory=200, memory_used=used
    )
    assert (better_request(job).time, better_request(job).memory) == (time, memory)
