"""The public, asynchronous handle of a cluster."""

import asyncio
import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, Self

from hpctui.api.client import Client
from hpctui.api.contract.proving import prove
from hpctui.api.doctor import check_cluster, check_this_machine
from hpctui.api.jobs import AsyncJob, AsyncJobSet, AsyncRun, ignore, job_handles, submitted_run
from hpctui.api.recording import record_commands
from hpctui.api.submitting import PlannedTasks, prepare_submission
from hpctui.api.targets import resolve
from hpctui.api.workflows import Rendering, WorkflowSource, load_workflow, render_workflow
from hpctui.files.workflow import WorkflowFile
from hpctui.model.account import Account
from hpctui.model.capacity import ComputeNode
from hpctui.model.conflicts import answer_given
from hpctui.model.errors import BadInput, Refused
from hpctui.model.prompts import Question, log_notice
from hpctui.model.results import Check
from hpctui.operations.sizing import PastUsage

AnswerFunction = Callable[[str], str | None]
"""Gets a question of the login, such as "(host) Password: ", and returns the answer. `getpass.getpass` is one."""


def connect_async(
    name: str | None = None, *, config: str | os.PathLike[str] | None = None, ask: AnswerFunction | None = None
) -> "AsyncCluster":
    """Return a cluster, named as for `-c`. It logs in with `async with`, or when it is awaited."""
    return AsyncCluster(Client(Path(config) if config else None, name, _FunctionPrompter(ask) if ask else None))


class AsyncCluster:
    """One cluster, with one login that is kept until it is closed."""

    def __init__(self, client: Client) -> None:
        self._client, self._named = client, client.chosen is not None
        self.name = client.only_cluster("by its name")
        client.choose(self.name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        try:
            await self._client.session(self.name).connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Log out. The jobs go on."""
        await self._client.close()

    async def submit(
        self,
        workflow: WorkflowSource,
        *arguments: object,
        progress: Callable[[str], object] = ignore,
        replace: bool = False,
        keep: bool = False,
        yes: bool = False,
        force: bool = False,
        reuse: bool = False,
    ) -> AsyncRun:
        """Submit a workflow file, a dict with a workflow file's keys, or a native job script with its arguments.

        `replace` or `keep` settles the upload's conflicts, and `yes` allows a very large snapshot.
        `force` also runs what is up to date, and `reuse` overlooks changed scripts and uploads.
        """
        on_conflict = answer_given(replace=replace, keep=keep)
        source = await self._load(workflow, *arguments)
        submission = await prepare_submission(self._client, self.name, source, force=force, reuse=reuse)
        warnings = submission.checked()
        if (too_large := submission.size_warning()) and not yes:
            raise Refused(f"{too_large}\nnothing was submitted; pass yes=True to upload all that")
        remarks = await submission.send(progress, on_conflict)
        return submitted_run(self._client, submission.selection(), [*warnings, *remarks])

    async def dry_run(
        self, workflow: WorkflowSource, *arguments: object, force: bool = False, reuse: bool = False
    ) -> list[PlannedTasks]:
        """Check a workflow as `submit` does, and return what would run and why. Nothing is written."""
        source = await self._load(workflow, *arguments)
        submission = await prepare_submission(self._client, self.name, source, force=force, reuse=reuse)
        submission.checked()
        return await submission.what_would_run()

    async def render(self, workflow: WorkflowSource, *arguments: object) -> Rendering:
        """Return every file that `submit` would put on the cluster."""
        return await render_workflow(self._client, await self._load(workflow, *arguments))

    async def run(self, id: str) -> AsyncRun:
        """Return a run by its id, also one that was submitted from another machine."""
        [selection] = await resolve(self._client, [id])
        if not (selection.whole and selection.run):
            raise BadInput(f"{id} is not the id of a run; `select` takes any target")
        return AsyncRun(self._client, selection)

    async def select(self, target: str | int) -> AsyncJobSet:
        """Return the jobs that a target names: RUN, RUN/JOB, RUN/JOB[3], or a scheduler's id."""
        [selection] = await resolve(self._client, [str(target)])
        return AsyncJobSet(self._client, selection)

    async def jobs(self, *, history: bool = False) -> list[AsyncJob]:
        """Return the tasks of your live runs and jobs or, with `history`, also of those that ended lately."""
        return job_handles(self._client, self.name, await self._client.monitor(self.name).own_jobs(history=history))

    async def nodes(self) -> list[ComputeNode]:
        """Return the cluster's nodes, with what is free on each."""
        return await self._client.monitor(self.name).nodes()

    async def account(self, days: int = 30) -> Account:
        """Return your limits, your fair share, and your hours in the last days. Its attributes are the JSON keys."""
        return await self._client.monitor(self.name).account(days)

    async def past_usage(self, workflow: WorkflowSource) -> list[PastUsage]:
        """Return what the workflow's jobs used in its last runs, each with a request that would fit."""
        monitor, source = self._client.monitor(self.name), await self._load(workflow)
        await monitor.poll()
        return list((await monitor.past_usage(source.workflow.name)).values())

    async def doctor(self) -> list[Check]:
        """Check the settings, the login, the scheduler and the workdir."""
        return [*check_this_machine(self._client), *[check async for check in check_cluster(self._client, self.name)]]

    async def prove(self, *, record: str | os.PathLike[str] | None = None) -> list[Check]:
        """Run the contract suite as tiny jobs, without asking, and return a check for each point."""
        if record:
            record_commands(self._client, Path(record))
        try:
            return [check async for check in prove(self._client, self.name)]
        finally:
            self._client.session(self.name).on_reply = lambda *_: None

    async def _load(self, workflow: WorkflowSource, *arguments: object) -> WorkflowFile:
        """Read a workflow. As with `-c`, only a cluster that was named beats the workflow's own `cluster`."""
        source = await asyncio.to_thread(load_workflow, workflow, arguments)
        if not self._named and (other := source.workflow.cluster) not in (None, self.name):
            raise BadInput(f"this workflow is for the cluster {other}, not {self.name}; name the one to connect to")
        return source


class _FunctionPrompter:
    """Puts a login's questions to a function, which may block."""

    show = staticmethod(log_notice)

    def __init__(self, ask: AnswerFunction) -> None:
        self._ask = ask

    async def ask(self, question: Question) -> str | None:
        """Return the function's answer to a question."""
        return await asyncio.to_thread(self._ask, f"({question.host}) {question.text} ")

    async def confirm(self, question: Question) -> bool:
        """Return whether the function answers yes."""
        answer = await asyncio.to_thread(self._ask, f"{question.text} (yes/no) ")
        return (answer or "").strip().lower() in ("y", "yes")
