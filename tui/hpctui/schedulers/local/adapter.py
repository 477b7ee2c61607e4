"""The commands of the local scheduler, whose program is runner.py."""

import getpass
import json
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hpctui.model.account import Limit, Standing
from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import Problem
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, ControlAction, JobStatus, State
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import Command, Exchange, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.writer import FEEDER_NAME, Parent

_RUNNER = words([sys.executable, "-I", "-S", str(Path(__file__).with_name("runner.py"))])


class Local(Scheduler):
    """The adapter for the built-in scheduler, which runs jobs on this machine."""

    name = "local"
    title = "The local scheduler"
    probe = "false"
    dialect = ScriptDialect(
        prefix="#LOCAL", workdir="$LOCAL_WORKDIR", slot="$LOCAL_TASK_ID", id="$LOCAL_JOB_ID", weak_after=True,
        again='hpctui_again() { : >"$LOCAL_AGAIN" && exit 1; }',
    )  # fmt: skip
    retries_need_client = ""
    list_jobs = f"{_RUNNER} live"
    replies = Replies(accepted="^(Submitted local job )([0-9]+)$")
    ignored_keys = dict.fromkeys(("memory", "gpus", "queue", "account", "qos", "email"), "it has no effect on `local`")
    takes_requests = False
    unsupported_operations = {"alter": "a local job cannot be changed; cancel it and run it again"}

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        if (spec.nodes or 1) > 1:
            yield Problem(("nodes",), "`local` runs everything on this one machine", warning=True)
        if spec.native.get(self.name, {}).get("directives"):
            yield Problem((self.name, "directives"), "`local` has no directives of its own")

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        request = {
            "name": attempt.job,
            "cpus": (spec.tasks or 1) * (spec.cpus or 1),
            "time": None if plan.time_margin(attempt) else spec.time and int(spec.time),  # it may stop itself, and grow
            "priority": spec.priority,
            "hold": spec.hold,
            "array": attempt.tasks and attempt.slots().ranges,
            "throttle": spec.throttle,
            # The runner joins the parts with the task's index.
            "stdout": self.dialect.native_log(plan, attempt, "\0", "out").split("\0"),
            "stderr": self.dialect.native_log(plan, attempt, "\0", "err").split("\0"),
        }
        return [f"{key} {json.dumps(value)}" for key, value in request.items() if value]

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        after = (quote_except(f"{'each' if p.kind is DependencyKind.EACH else 'any'}:{p.id}") for p in parents)
        return " ".join([_RUNNER, "submit", plan.script(attempt.token), *after])

    def feeder_start(self, plan: Plan) -> str:
        log = [f"{plan.folder}/feeder.log"]
        request = {"name": FEEDER_NAME, "cpus": 0, "stdout": log, "stderr": log}
        header = (f"{self.dialect.prefix} {key} {json.dumps(value)}" for key, value in request.items())
        return "\n".join([*header, "", "own_id=$LOCAL_JOB_ID", "wait_for_any() { sleep 2; }"])

    def submit_feeder(self, plan: Plan, like: Attempt) -> str:
        return f"{_RUNNER} submit {plan.script(plan.feeder)}"

    def controller_name(self) -> Exchange[str]:
        yield from ()
        return socket.gethostname()

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        reply = yield Command(f"{_RUNNER} queue", label="local queue")
        return Listing([_job(*row) for row in json.loads(reply.checked().stdout)])

    def inside(self, job: JobStatus, script: str, *, terminal: bool) -> str:
        return f"exec {_RUNNER} inside {words([job.id, str(job.indices.first), script])}"

    def standing(self) -> Exchange[Standing]:
        [machine] = yield from self.nodes()
        return Standing([Limit("this machine", "CPUs at once", machine.cpus, machine.cpus - machine.free_cpus)])

    def nodes(self) -> Exchange[list[ComputeNode]]:
        listing = yield from self.queue()
        cpus = int(os.environ.get("HPCTUI_LOCAL_CPUS") or os.cpu_count() or 1)
        used = sum((job.cpus or 0) * job.size for job in listing.jobs if job.state is State.RUNNING)
        return [
            ComputeNode(name="this machine", queues=(self.name,), state="up", cpus=cpus, free_cpus=max(0, cpus - used))
        ]

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        spans = [(int(job.id), *span) for job in jobs for span in job.indices.ranges]
        (yield Command(f"{_RUNNER} {action}", stdin=json.dumps(spans).encode(), label=f"local {action}")).checked()
        return [""] * len(jobs)


def _job(
    id: int, submitted: int, request: dict[str, Any], slots: str, state: str,
    started: int | None, ended: int | None, code: int | None, why: str | None,
) -> JobStatus:  # fmt: skip
    failure = why if state == "failed" else None
    awaited = "a free CPU, or for its turn in the array" if "throttle" in request else "a free CPU"
    return JobStatus(
        str(id),
        request["name"],
        State(state),
        IndexSet.parse(slots) if "array" in request else None,
        native_state=state,
        reason={"pending": f"waits for {awaited}", "held": "held by you"}.get(
            state, "" if why == "time" else failure or ""
        ),
        cause=Cause.TIME if failure == "time" else None,
        exit_code=code,
        submitted=submitted,
        started=started,
        ended=ended,
        user=getpass.getuser(),
        cpus=request["cpus"],
        time_limit=request.get("time"),
        throttle=request.get("throttle"),
        workdir=request["workdir"],
        script=f"{request['workdir']}/{request['script']}",
    )
