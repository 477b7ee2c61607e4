"""Rerunning selections: first what would run again, to show or to ask about, and then its submission."""

from collections.abc import AsyncIterator, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.model.job import JobStatus
from hpctui.model.selection import Selection, by_cluster, same_attempts
from hpctui.model.spec import JobSpec
from hpctui.operations.rerun import Rerun, largest_request, plan_rerun, rerun
from hpctui.operations.rerun_outside import describe
from hpctui.state.grouping import merge_alike


class RerunPlan(Struct, frozen=True):
    """What would run again, with a part for each run or outside job."""

    parts: Sequence[Rerun]

    @property
    def jobs(self) -> list[tuple[str, JobStatus, bool]]:
        """Each job with its label, and whether it runs again only because it comes after one that failed."""
        return [
            (part.session.label(job), job, following)
            for part in self.parts
            for following, jobs in ((False, part.failed), (True, part.following))
            for job in merge_alike(jobs)
        ]

    @property
    def suggestion(self) -> JobSpec:
        """More memory or time, where lack of it was the cause."""
        return largest_request([part.suggestion for part in self.parts])

    @property
    def command_lines(self) -> list[str]:
        """The command lines of the outside jobs that are repeated exactly."""
        return [part.outside.command_line for part in self.parts if part.outside and not part.outside.doubts]

    @property
    def doubts(self) -> list[str]:
        """Lines that say what would run, where that may not be the same job. The user must agree to it."""
        return [
            line
            for part in self.parts
            if part.outside and part.outside.doubts
            for line in describe(part.session, part.failed, part.outside)
        ]

    async def submit(
        self, changes: JobSpec, warn: Callable[[str], object], *, lacking_only: bool = False
    ) -> AsyncIterator[Selection]:
        """Submit each part, and yield its run.

        The failed jobs get the `memory` and `time` of `changes`. With `lacking_only`, what was suggested for one job's
        lack is not given to the others.
        """
        for part in self.parts:
            unasked = {
                key: None
                for key in ("memory", "time")
                if lacking_only and getattr(self.suggestion, key) and not getattr(part.suggestion, key)
            }
            status = await rerun(part, replace(changes, **unasked), warn, lacking_only)
            yield Selection.of_run(part.session.snapshot, status.run.id)


async def plan_reruns(client: Client, selections: Sequence[Selection]) -> RerunPlan:
    """Find what has to run again. Of several runs or outside jobs, those with no failure are passed over."""
    groups: dict[tuple[str, str], list[JobStatus]] = {}
    for name, jobs in by_cluster(selections).items():
        for job in jobs:
            groups.setdefault((name, job.run or job.id), []).append(job)
    failing = {key: jobs for key, jobs in groups.items() if any(job.faulty for job in jobs)} or groups
    sessions = ((client.session(name), jobs) for (name, _), jobs in failing.items())
    return RerunPlan([await plan_rerun(session, same_attempts(session.snapshot, jobs)) for session, jobs in sessions])
