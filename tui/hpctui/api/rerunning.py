"""Rerunning selections: first what would run again, to show or to ask about, and then its submission."""

from collections.abc import AsyncIterator, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus
from hpctui.model.selection import Selection, by_cluster, same_attempts
from hpctui.model.spec import JobSpec
from hpctui.model.text import first_few, printable
from hpctui.operations.rerun import Rerun, plan_rerun, rerun
from hpctui.operations.rerun_outside import describe
from hpctui.operations.update import Update
from hpctui.state.diagnosis import largest_request
from hpctui.state.grouping import merge_alike

MAX_NAMED = 8


class RerunPlan(Struct, frozen=True):
    """What would run again, with a part for each run or outside job."""

    parts: Sequence[Rerun]

    @property
    def jobs(self) -> list[tuple[str, JobStatus, bool]]:
        """Each job with its label, and whether it runs again only because it comes after one that does."""
        return [
            (part.session.label(job), job, following)
            for part in self.parts
            for following, jobs in ((False, part.chosen), (True, part.following))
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
            for line in describe(part.session, part.chosen, part.outside)
        ]

    @property
    def can_update(self) -> bool:
        """Whether something has changed on this machine that the rerun can take."""
        return any(each.takes_something for each in self._updates) and not self._obstacles

    @property
    def changes(self) -> list[str]:
        """Lines with the diff of the workflow, and with the files that have changed on this machine."""
        lines = [line for each in self._updates for line in each.edits.diff]
        files = [name for each in self._updates for name in each.changed_files]
        return list(map(printable, lines + [f"changed files: {first_few(files, MAX_NAMED)}"] * bool(files)))

    @property
    def not_taken(self) -> list[str]:
        """A line on each change that an update passes over, or that prevents one."""
        passed_over = (f"not taken: {line}" for each in self._updates for line in each.edits.not_taken)
        in_a_file = (each for each in self._updates if each.edits.workflow.folder)
        return [*passed_over, *(f"cannot update: {line}" for each in in_a_file for line in each.edits.obstacles)]

    @property
    def onlookers(self) -> list[str]:
        """A line that names the live tasks that would see the changed files, if there are any."""
        labels = [
            f"{part.session.label(job)} ({job.state})"
            for part in self.parts
            if part.update
            for job in merge_alike(part.update.onlookers)
        ]
        return [printable(f"these would see the changed files too: {first_few(labels, MAX_NAMED)}")] * bool(labels)

    @property
    def left_behind(self) -> list[str]:
        """A line that names what has changed on this machine, for a rerun that does not take it."""
        names = [name for each in self._updates for name in each.edited_files + each.changed_files]
        line = f"warning: repeated as it was submitted, without your changes to {first_few(list(dict.fromkeys(names)))}"
        remedy = "--update takes them" if self.can_update else "only a new submission takes them"
        return [printable(f"{line}; {remedy}")] * bool(names)

    @property
    def _updates(self) -> list[Update]:
        return [part.update for part in self.parts if part.update]

    @property
    def _obstacles(self) -> list[str]:
        outside = ["a job that hpctui did not submit has no file to read" for part in self.parts if part.outside]
        return [*outside, *(line for each in self._updates for line in each.edits.obstacles)]

    def require_update(self) -> None:
        """Raise if the workflow and its files cannot be taken as they are now."""
        if obstacles := self._obstacles:
            raise Refused("\n".join([*obstacles, "nothing was submitted; rerun without --update, or submit anew"]))

    async def submit(
        self,
        request: JobSpec,
        warn: Callable[[str], object],
        *,
        lacking_only: bool = False,
        update: bool = False,
        on_conflict: OnConflict = None,
    ) -> AsyncIterator[Selection]:
        """Submit each part, and yield its run. With `update`, the workflow and its files are taken as they are now.

        The failed jobs get the `memory` and `time` of `request`. With `lacking_only`, what was suggested for one job's
        lack is not given to the others.
        """
        if update:
            self.require_update()
        for part in self.parts:
            unasked = {
                key: None
                for key in ("memory", "time")
                if lacking_only and getattr(self.suggestion, key) and not getattr(part.suggestion, key)
            }
            planned = part if update else replace(part, update=None)
            status = await rerun(planned, replace(request, **unasked), warn, lacking_only, on_conflict)
            yield Selection.of_run(part.session.snapshot, status.run.id)


async def plan_reruns(client: Client, selections: Sequence[Selection], *, force: bool = False) -> RerunPlan:
    """Find what has to run again. Of several runs or outside jobs, those with no failure are passed over.

    With `force`, the tasks that succeeded run again too.
    """
    groups: dict[tuple[str, str], list[JobStatus]] = {}
    for name, jobs in by_cluster(selections).items():
        for job in jobs:
            groups.setdefault((name, job.run or job.id), []).append(job)
    failing = {key: jobs for key, jobs in groups.items() if force or any(job.faulty for job in jobs)} or groups
    sessions = ((client.session(name), jobs) for (name, _), jobs in failing.items())
    return RerunPlan([await plan_rerun(each, same_attempts(each.snapshot, jobs), force) for each, jobs in sessions])
