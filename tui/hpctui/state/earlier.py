"""Keeps the outcomes of the tasks that a rerun has replaced."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, JobStatus, State, only_tasks
from hpctui.model.run import PlannedRun
from hpctui.runfolder.records import Records


def earlier_rows(
    run: PlannedRun, records: Records, last: Sequence[JobStatus], rows_of: Callable[[PlannedRun], Sequence[JobStatus]]
) -> tuple[JobStatus, ...]:
    """Return the rows of the replaced tasks, oldest plan first. Revoked attempts never ran, and are left out.

    An outcome that was seen (`last`) is kept. For any other, `rows_of` judges the run as it was before the rerun.
    """
    seen: dict[str, list[JobStatus]] = defaultdict(list)
    for job in last:
        if job.state in ENDED or job.state is State.UNKNOWN:
            seen[job.token].append(job)
    judged: dict[int, Sequence[JobStatus]] = {}
    rows: list[JobStatus] = []
    for attempt, tasks, by in run.replaced:
        if attempt.token in records.revoked:
            continue
        kept = only_tasks(seen[attempt.token], tasks)
        rows += kept
        if rest := tasks - IndexSet.union(job.indices for job in kept):
            if by not in judged:
                judged[by] = rows_of(PlannedRun(run.workdir, run.plans[: by - 1]))
            own = only_tasks((job for job in judged[by] if job.token == attempt.token), rest)
            rows += (job if job.state in ENDED else replace(job, state=State.UNKNOWN, reason="") for job in own)
    return tuple(rows)
