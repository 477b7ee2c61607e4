"""A task as other programs get it: in JSON, and as the attributes of a Python object."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from hpctui.api.monitor import ClusterMonitor
from hpctui.model.job import JobStatus, State
from hpctui.state.diagnosis import reason_for
from hpctui.state.grouping import split_into_tasks


class JobFields:
    """The JSON keys of a task, as attributes. They are as they were when the task was listed."""

    cluster: str
    id: str | None
    run: str | None
    name: str
    index: int | None
    label: str | None
    parameters: dict[str, str]
    state: State
    reused: bool
    native_state: str | None
    reason: str | None
    exit_code: int | None
    submitted: str | None
    started: str | None
    ended: str | None
    stdout: str | None
    stderr: str | None
    attempts: list[dict[str, Any]]

    def as_json(self) -> dict[str, Any]:
        """Return the task as `hpctui status --json` prints it."""
        return {key: getattr(self, key) for key in JobFields.__annotations__}

    def __repr__(self) -> str:
        name = "/".join(filter(None, [self.run, self.name])) + (
            "" if self.index is None else f"[{self.label or self.index}]"
        )
        return f"<{type(self).__name__} {name}: {self.state}>"


def json_jobs(cluster: ClusterMonitor, jobs: Iterable[JobStatus]) -> list[dict[str, Any]]:
    """Return the JSON of each task of these jobs."""
    return [json_task(cluster, task) for task in split_into_tasks(jobs)]


def json_task(cluster: ClusterMonitor, task: JobStatus) -> dict[str, Any]:
    """Return the JSON of one task."""
    run, index = cluster.run_of(task), task.indices.first
    return {
        "cluster": cluster.name,
        "id": cluster.address(task) or None,
        "run": task.run or None,
        "name": task.name,
        "index": task.tasks.first if task.tasks else None,
        "label": run and run.labels[task.name].by_index.get(index),
        "parameters": run.workflow.jobs[task.name].parameters(index) if run else {},
        "state": task.state,
        "reused": task.reused,
        "native_state": task.native_state or None,
        "reason": reason_for(task) or None,
        "exit_code": task.exit_code,
        "submitted": _iso_time(task.submitted),
        "started": _iso_time(task.started),
        "ended": _iso_time(task.ended),
        "stdout": cluster.log_path(task, "out") or None,
        "stderr": cluster.log_path(task, "err") or None,
        "attempts": [_json_attempt(cluster, each) for each in cluster.tries_of(task)],
    }


def _json_attempt(cluster: ClusterMonitor, task: JobStatus) -> dict[str, Any]:
    return {
        "id": cluster.address(task) or None,
        "state": task.state,
        "cause": reason_for(task) or None,
        "exit_code": task.exit_code,
        "request": {
            "time_seconds": task.time_limit,
            "memory_bytes": task.memory and task.memory * 2**20,
            "queue": task.queue or None,
        },
        "stdout": cluster.log_path(task, "out") or None,
        "stderr": cluster.log_path(task, "err") or None,
    }


def _iso_time(epoch: int | None) -> str | None:
    return None if epoch is None else datetime.fromtimestamp(epoch).astimezone().isoformat()
