"""What tasks ask for when hpctui sends them anew by itself."""

from pathlib import Path

import pytest

from hpctui.files.workflow import read_workflow
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.model.units import Memory
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.runfolder.alterations import Alteration
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from hpctui.tracking.replanning import plan_for_waiting

TO = Destination(SCHEDULERS["slurm"]())
FLOW = "{run: x, array: 1-2, memory: 1G, queue: long, retry: 3}"


@pytest.fixture
def run():
    workflow = read_workflow(FLOW, Path("a.yaml"), NATIVE_OPTIONS).workflow
    return PlannedRun("/w", (first_plan(workflow, TO, "a-2345", 1),))


def sent_anew(run, token, index, cause=None, **altered):
    """The run with a plan for one task, and what that asks for. With a cause it is a retry, and else it was lost."""
    tasks = IndexSet.of([index])
    tries = (JobStatus("1", "a", State.FAILED, tasks, cause=cause, memory=1024),) if cause else ()
    row = JobStatus("", "a", State.WAITING, tasks, token=token, retry_due=bool(cause), earlier_tries=tries)
    plan = plan_for_waiting(run, [row], [Alteration(token, tasks, JobSpec(**altered))], TO, 2)
    spec = plan.spec(*plan.attempts)
    return PlannedRun(run.workdir, (*run.plans, plan)), (spec.queue, spec.memory, spec.tried)


@pytest.mark.parametrize("cause", [Cause.FAULT, None], ids=["retried", "lost"])
def test_what_was_altered_for_one_task_stays_with_it_alone(run, cause):
    run, asked = sent_anew(run, "a", 1, cause, queue="debug")
    assert asked[0] == "debug"
    assert sent_anew(run, "a", 2, cause)[1][0] == "long"


def test_a_lost_retry_keeps_its_grown_memory_unless_that_was_altered(run):
    run, asked = sent_anew(run, "a", 1, Cause.MEMORY)
    assert asked == sent_anew(run, "a.try2", 1)[1] == ("long", 2048, "memory")
    assert sent_anew(run, "a.try2", 1, memory=Memory(16384))[1] == ("long", 16384, "memory")
