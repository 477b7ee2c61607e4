"""Running a command, or a terminal, inside a job's allocation and in its folder."""

import asyncio
import os
import posixpath
from collections.abc import AsyncIterable, Callable, Sequence

from hpctui.model.errors import BadInput, Refused
from hpctui.model.job import JobStatus, State, task_count
from hpctui.model.shell import Command, Reply, quote, words
from hpctui.tracking.session import ClusterSession
from hpctui.transport.terminal import join

WITHOUT_END = 1e9
"""The timeout of a command that may be silent for as long as its job runs."""


def running_task(session: ClusterSession, jobs: Sequence[JobStatus]) -> JobStatus:
    """Return the one running task among these jobs, or raise."""
    running = [job for job in jobs if job.state is State.RUNNING]
    if not running:
        raise Refused(f"{session.label(jobs[0])} is {jobs[0].state}, and only a running job can be reached")
    task = next(running[0].each_task())
    if task_count(running) > 1:
        raise BadInput(f"several of these tasks are running; choose one, such as {session.label(task)}")
    if not session.snapshot.owns(task):
        raise Refused(f"{session.label(task)} belongs to {task.user}")
    return task


def inside(session: ClusterSession, task: JobStatus, script: str, *, terminal: bool = False) -> str:
    """Return the shell text that runs a script in the task's allocation, and in the folder in which it works."""
    if run := session.run_of(task):
        spec, index = run.spec_of(task.token), task.indices.first
        folder = posixpath.join(spec.filled(spec.cwd or "", index), f"rep{index}" * bool(spec.replicates))
        script = f"CDPATH= cd -- {quote(folder)} || exit\n" * bool(folder) + script
        script = f"export HPCTUI_INDEX={index}\n" * bool(task.tasks) + script
    return session.scheduler.inside(session.with_slots(task), script, terminal=terminal)


def _program(command: Sequence[str]) -> str:
    return f"exec -- {words(command)}" if command else 'exec "${SHELL:-bash}"'


async def run_in_terminal(session: ClusterSession, task: JobStatus, command: Sequence[str]) -> int:
    """Give this process's terminal to a command in the job, or else to a shell there, and return the exit code."""
    script = inside(session, task, _program(command), terminal=True)
    return await join(await session.link.terminal(script, os.get_terminal_size(0)))


async def run_with_streams(
    session: ClusterSession,
    task: JobStatus,
    command: Sequence[str],
    input: AsyncIterable[bytes],
    output: Callable[[bytes], object],
) -> Reply:
    """Run a command in the job with no terminal. Its stdout goes to `output` as it comes; the reply has the rest."""
    label = f"{words(command) or 'a shell'} in {session.label(task)}"
    async with session.pipe(Command(inside(session, task, _program(command)), WITHOUT_END, label=label)) as pipe:

        async def feed() -> None:
            async for data in input:
                await pipe.write(data)
            pipe.end_input()

        feeding = asyncio.create_task(feed())
        try:
            while data := await pipe.read():
                output(data)
        finally:
            feeding.cancel()
        return await pipe.finish()
