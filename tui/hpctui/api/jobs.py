"""The public, asynchronous handles of runs and jobs."""

import codecs
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, TypeVar

from msgspec.structs import replace

from hpctui.api.cleaning import plan_clean
from hpctui.api.client import Client
from hpctui.api.controlling import alter_selections, alterable, control_selections
from hpctui.api.fetching import fetch_results
from hpctui.api.inside import Inside, usage_rows
from hpctui.api.job_fields import JobFields, json_task
from hpctui.api.reading import graph_around, log_bytes
from hpctui.api.reporting import Row, report_rows
from hpctui.api.rerunning import plan_reruns
from hpctui.api.submitting import report_on_submission
from hpctui.api.waiting import WaitResult, wait_for
from hpctui.api.workflows import GraphFormat
from hpctui.model.conflicts import answer_given
from hpctui.model.errors import BadInput, NotSubmitted, Refused
from hpctui.model.job import JobStatus, State, tally
from hpctui.model.results import FILE_KINDS
from hpctui.model.scalar import Scalar
from hpctui.model.selection import Selection
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.state.grouping import split_into_tasks
from hpctui.tracking.lookup import select_in_run
from hpctui.tracking.poll import poll

Parsed = TypeVar("Parsed", bound=Scalar)


def ignore(message: str) -> None:
    """Drop a message: the Python API never prints."""


class AsyncJobSet:
    """The jobs that a target names, and all that can be done with them. Each call asks the cluster anew."""

    def __init__(self, client: Client, selection: Selection) -> None:
        self._client, self._selection = client, selection

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._selection.title} on {self._selection.cluster}>"

    async def jobs(self) -> list["AsyncJob"]:
        """Return each task as it is now, with an array's in the order of their indices."""
        selection = await self._refreshed()
        return job_handles(self._client, selection.cluster, selection.jobs)

    async def counts(self) -> dict[State, int]:
        """Return the number of tasks in each state."""
        return tally((await self._refreshed()).jobs)

    async def wait(
        self, timeout: float | str | None = None, *, fail_fast: bool = False, progress: Callable[[str], object] = ignore
    ) -> WaitResult:
        """Wait until the jobs have ended, and send those that wait for room. Raises TimedOut after `timeout`."""
        seconds = _parsed(Duration, "timeout", timeout) if isinstance(timeout, str) else timeout
        if not self._selection.run:
            await self._refreshed()  # which refuses a handle whose id is another job's by now
        return await wait_for(
            self._client, [self._selection], progress=progress, warn=progress, timeout=seconds, fail_fast=fail_fast
        )

    async def cancel(self) -> list[str]:
        """Cancel the live jobs, and return a line on what happened to each."""
        return (await control_selections(self._client, "cancel", [await self._refreshed()])).checked()

    async def hold(self) -> list[str]:
        """Keep the pending jobs from starting, and return a line on what happened to each."""
        return (await control_selections(self._client, "hold", [await self._refreshed()])).checked()

    async def release(self) -> list[str]:
        """Let the held jobs start, and return a line on what happened to each."""
        return (await control_selections(self._client, "release", [await self._refreshed()])).checked()

    async def alter(self, *, time: str | None = None, memory: str | None = None, queue: str | None = None) -> list[str]:
        """Change the request of the jobs that have not started, and return a line on what happened to each."""
        if (changes := replace(_request(time, memory), queue=queue)) == JobSpec():
            raise BadInput("name a time, memory or queue to change")
        pending = alterable(self._client, [await self._refreshed()])
        return (await alter_selections(self._client, changes, pending)).checked()

    async def rerun(
        self,
        *,
        memory: str | None = None,
        time: str | None = None,
        update: bool = False,
        force: bool = False,
        replace: bool = False,
        keep: bool = False,
        yes: bool = False,
    ) -> "AsyncRun":
        """Submit again what failed or was cancelled, and all that comes after it. Returns the run that has them.

        `update` takes the workflow and its files as they are now, and `force` also repeats what succeeded. What the
        command would ask about is refused, unless `yes`, `replace` or `keep` gives the answer.
        """
        request, on_conflict = _request(time, memory), answer_given(replace=replace, keep=keep)
        plan = await plan_reruns(self._client, [await self._refreshed()], force=force)
        if (doubts := plan.doubts + plan.onlookers * update) and not yes:
            raise Refused("\n".join([*doubts, "nothing was submitted; pass yes=True to go on"]))
        warnings = plan.not_taken if update else plan.left_behind
        [run] = [run async for run in plan.submit(request, warnings.append, update=update, on_conflict=on_conflict)]
        return submitted_run(self._client, run, warnings)

    async def logs(
        self, job: str = "", *, stderr: bool = False, tail: int | None = None, attempt: int | None = None
    ) -> str:
        """Return the log of a task, or those of several under headings. In a run, `job` is `JOB` or `JOB[3]`.

        `attempt` is the number of a try, as for `--try`.
        """
        tasks = await self._select_job(job)
        pieces = log_bytes(self._client, tasks, stderr=stderr, tail=tail, follow=False, warn=ignore, attempt=attempt)
        return b"".join([piece async for piece in pieces]).decode(errors="replace")

    async def follow_log(self, job: str = "", *, stderr: bool = False, tail: int | None = None) -> AsyncIterator[str]:
        """Yield the text of one task's log as it grows, until the task has ended."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        task = await self._select_job(job)
        async for piece in log_bytes(self._client, task, stderr=stderr, tail=tail, follow=True, warn=ignore):
            if text := decoder.decode(piece):
                yield text

    async def clean(
        self,
        *,
        scripts: bool = False,
        stdout: bool = False,
        stderr: bool = False,
        uploads: bool = False,
        dry_run: bool = False,
        forget: bool = False,
        force: bool = False,
    ) -> list[str]:
        """Remove the chosen kinds of file, by default scripts and logs, without asking. Returns their paths."""
        kinds = [kind for kind, chosen in zip(FILE_KINDS, (scripts, stdout, stderr, uploads), strict=True) if chosen]
        plan = await plan_clean(self._client, [await self._refreshed()], kinds, forget=forget, force=force)
        if dry_run:
            return plan.paths()
        removed = await plan.remove_files()
        await plan.forget_runs()
        return removed

    async def report(self, sort: str | None = None) -> list[Row]:
        """Return a dict for each task of a run, with its label, parameters, state, time, peak memory and metrics."""
        return await report_rows(self._client, await self._refreshed(), sort)

    async def usage(self) -> list[dict[str, Any]]:
        """Return a dict for each task, with what it uses of its CPUs, memory and GPUs."""
        return await usage_rows(self._client, [await self._refreshed()])

    async def shell(self, *command: str, input: str = "") -> CompletedProcess[str]:
        """Run a command inside the one running task, or else `input` in a shell there, and return how it ended."""

        async def pieces() -> AsyncIterator[bytes]:
            yield input.encode()

        output = bytearray()
        reply = await Inside(self._client, await self._refreshed()).run(command, pieces(), output.extend)
        return CompletedProcess(
            command, reply.code, output.decode(errors="replace"), reply.stderr.decode(errors="replace")
        )

    async def forward(self, port: int, *, local: int | None = None) -> str:
        """Bring a port of the one running task's node here, and return its URL. It ends with the job or the login."""
        return (await Inside(self._client, await self._refreshed()).forward(port, local)).url

    async def graph(self, format: GraphFormat = "text") -> str:
        """Return the DAG that the jobs are in, as a drawing or in Graphviz's language."""
        return graph_around(self._client, await self._refreshed(), format)

    async def _refreshed(self) -> Selection:
        """Poll the cluster, and return the selection as it is now."""
        selection = self._selection
        latest = selection.latest(await poll(self._client.session(selection.cluster), [selection.run]))
        if not selection.run:  # a handle may be old, and its id another job's by now
            attempts = {job.attempt_key for job in selection.jobs}
            latest = replace(latest, jobs=[job for job in latest.jobs if job.attempt_key in attempts])
        if not latest.jobs:
            raise Refused(f"there is no run or job {selection.title} on {selection.cluster}")
        return latest

    async def _select_job(self, job: str) -> Selection:
        """Return the current selection of `job` in this handle's run; with no `job`, the handle's own."""
        selection = await self._refreshed()
        if job and not selection.run:
            raise BadInput(f'{selection.title} is not a run of hpctui, so it has no job "{job}"')
        return select_in_run(self._client.session(selection.cluster), selection.run, job) if job else selection


class AsyncRun(AsyncJobSet):
    """A submitted workflow."""

    def __init__(self, client: Client, selection: Selection, warnings: Sequence[str] = ()) -> None:
        super().__init__(client, selection)
        self.id, self.cluster = selection.run, selection.cluster
        self.warnings = list(warnings)
        """What `hpctui submit` or `hpctui rerun` would have said on stderr."""

    async def select(self, job: str) -> AsyncJobSet:
        """Return some of the run's jobs: `JOB`, `JOB[3]` or `JOB[1-5,9]`."""
        return AsyncJobSet(self._client, await self._select_job(job))

    async def fetch(
        self,
        *paths: str | os.PathLike[str],
        to: str | os.PathLike[str] | None = None,
        replace: bool = False,
        progress: Callable[[str], object] = ignore,
    ) -> list[Path]:
        """Bring the run's results among `paths`, or else its `download` files, here; return those that came.

        Raises Refused for conflicts, unless `replace`, and after the others have come if a result may be missing.
        """
        names = [os.fspath(path) for path in paths]
        report = await fetch_results(self._client, await self._refreshed(), names, to, answer_given(replace=replace))
        for line in [*report.notes, report.summary]:
            progress(line)
        if report.missing:
            raise Refused("\n".join([report.summary, *report.missing]))
        return [report.folder / name for name in report.fetched]


class AsyncJob(JobFields, AsyncJobSet):
    """One job, or one task of an array. Its attributes are the JSON keys, as they were when it was listed."""

    def __init__(self, client: Client, cluster: str, task: JobStatus) -> None:
        monitor = client.monitor(cluster)
        super().__init__(client, Selection(cluster, monitor.label(task), [task]))
        vars(self).update(json_task(monitor, task))

    async def refreshed(self) -> "AsyncJob":
        """Return the same task as it is now, in its latest try."""
        return (await self.jobs())[0]


def job_handles(client: Client, cluster: str, jobs: Iterable[JobStatus]) -> list[AsyncJob]:
    """Return a handle for each task of these jobs."""
    return [AsyncJob(client, cluster, task) for task in split_into_tasks(jobs)]


def submitted_run(client: Client, run: Selection, warnings: Sequence[str]) -> AsyncRun:
    """Return the handle of a run that was just submitted, or raise if the scheduler refused one of its jobs."""
    report = report_on_submission(client, run)
    if report.exit_code == NotSubmitted.exit_code:
        raise NotSubmitted(run.run, "\n".join(report.notes))
    return AsyncRun(client, run, [*warnings, *report.notes])


def _request(time: str | None, memory: str | None) -> JobSpec:
    return JobSpec(
        time=None if time is None else _parsed(Duration, "time", time),
        memory=None if memory is None else _parsed(Memory, "memory", memory),
    )


def _parsed(kind: type[Parsed], name: str, value: object) -> Parsed:
    try:
        return kind.parse(str(value))
    except ValueError as error:
        raise BadInput(f"{name}: {error}") from None
