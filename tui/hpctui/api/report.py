"""Jobs as other programs and messages get them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from hpctui.model.job import JobStatus
from hpctui.state.diagnosis import reason_for
from hpctui.tracking.session import ClusterSession

Found = tuple[ClusterSession, Sequence[JobStatus]]


def json_jobs(found: Iterable[Found]) -> list[dict[str, object]]:
    return [_json_job(connection, task) for connection, jobs in found for task in tasks_of(jobs)]


def tasks_of(jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
    """Each array's in the order of their indices."""
    arrays: dict[tuple[str, str], list[JobStatus]] = {}
    for job in jobs:
        arrays.setdefault((job.run, job.name if job.run else job.id), []).extend(job.each_task())
    return (task for tasks in arrays.values() for task in sorted(tasks, key=lambda task: task.indices.first))


def _json_job(connection: ClusterSession, job: JobStatus) -> dict[str, object]:
    return {
        "cluster": connection.name,
        "id": connection.address(job) or None,
        "run": job.run or None,
        "name": job.name,
        "index": job.tasks.first if job.tasks else None,
        "state": job.state,
        "native_state": job.native_state or None,
        "reason": reason_for(job) or None,
        "exit_code": job.exit_code,
        "submitted": _iso(job.submitted),
        "started": _iso(job.started),
        "ended": _iso(job.ended),
        "stdout": connection.log_path(job, "out") or None,
        "stderr": connection.log_path(job, "err") or None,
    }


def _iso(epoch: int | None) -> str | None:
    return None if epoch is None else datetime.fromtimestamp(epoch).astimezone().isoformat()
