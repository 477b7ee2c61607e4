"""The public, blocking handles. Each method runs its asynchronous twin on an event loop in a thread of its own.

So they also work inside a running event loop, as in Jupyter, and the login stays alive between calls.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from hpctui.api.cluster import AnswerFunction, AsyncCluster, connect_async
from hpctui.api.job_fields import JobFields
from hpctui.api.jobs import AsyncJob, AsyncJobSet, AsyncRun
from hpctui.model.errors import Unreachable

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
Wrapped = TypeVar("Wrapped")


class _LoopThread:
    """An event loop that runs in a thread until it is stopped."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop, self._stopping = self._runner.get_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="hpctui", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with self._runner:  # on leaving, it cancels what still runs
            self._runner.run(self._stopping.wait())

    @property
    def running(self) -> bool:
        """Whether the loop's thread is alive."""
        return self._thread.is_alive()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Return the work's result. ctrl+c cancels the work."""
        if not self.running or threading.current_thread() is self._thread:
            work.close()
            raise Unreachable("a callback cannot use the cluster" if self.running else "this cluster has been closed")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def stop(self) -> None:
        """Stop the loop, and wait for its thread to end."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


class _Handle:
    """A blocking handle, with the asynchronous one that does its work."""

    def __init__(self, loop: _LoopThread, twin: Any) -> None:
        self._loop, self._twin = loop, twin
        vars(self).update({name: value for name, value in vars(twin).items() if not name.startswith("_")})

    def __repr__(self) -> str:
        return repr(self._twin).replace("<Async", "<", 1)


def _blocking_with(
    method: Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, T]], wrap: Callable[[_LoopThread, T], Wrapped]
) -> Callable[Concatenate[_Handle, Arguments], Wrapped]:
    """Return a method that waits for an asynchronous one, and wraps the handles in its result."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: _Handle, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Wrapped:
        return wrap(self._loop, self._loop.run(method(self._twin, *arguments, **keywords)))

    return call


def _blocking(
    method: Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Handle, Arguments], T]:
    """Return a method that waits for an asynchronous one."""
    return _blocking_with(method, lambda _, result: result)


def _run(loop: _LoopThread, twin: AsyncRun) -> "Run":
    return Run(loop, twin)


def _job(loop: _LoopThread, twin: AsyncJob) -> "Job":
    return Job(loop, twin)


def _jobs(loop: _LoopThread, twins: list[AsyncJob]) -> list["Job"]:
    return [Job(loop, twin) for twin in twins]


class JobSet(_Handle):
    """The jobs that a target names, and all that can be done with them. Each call asks the cluster anew."""

    jobs = _blocking_with(AsyncJobSet.jobs, _jobs)
    counts = _blocking(AsyncJobSet.counts)
    wait = _blocking(AsyncJobSet.wait)
    cancel = _blocking(AsyncJobSet.cancel)
    hold = _blocking(AsyncJobSet.hold)
    release = _blocking(AsyncJobSet.release)
    alter = _blocking(AsyncJobSet.alter)
    rerun = _blocking_with(AsyncJobSet.rerun, _run)
    logs = _blocking(AsyncJobSet.logs)
    clean = _blocking(AsyncJobSet.clean)
    report = _blocking(AsyncJobSet.report)
    usage = _blocking(AsyncJobSet.usage)
    shell = _blocking(AsyncJobSet.shell)
    forward = _blocking(AsyncJobSet.forward)
    graph = _blocking(AsyncJobSet.graph)

    def follow_log(self, job: str = "", *, stderr: bool = False, tail: int | None = None) -> Iterator[str]:
        """Yield the text of one task's log as it grows, until the task has ended."""
        texts = self._twin.follow_log(job, stderr=stderr, tail=tail)

        async def next_text() -> str | None:
            return await anext(texts, None)

        while text := self._loop.run(next_text()):
            yield text


class Run(JobSet):
    """A submitted workflow."""

    id: str
    cluster: str
    warnings: list[str]
    """What `hpctui submit` or `hpctui rerun` would have said on stderr."""

    select = _blocking_with(AsyncRun.select, JobSet)
    fetch = _blocking(AsyncRun.fetch)


class Job(JobFields, JobSet):
    """One job, or one task of an array. Its attributes are the JSON keys, as they were when it was listed."""

    refreshed = _blocking_with(AsyncJob.refreshed, _job)


class Cluster(_Handle):
    """One cluster, with one login that is kept until it is closed."""

    name: str

    submit = _blocking_with(AsyncCluster.submit, _run)
    dry_run = _blocking(AsyncCluster.dry_run)
    render = _blocking(AsyncCluster.render)
    run = _blocking_with(AsyncCluster.run, _run)
    select = _blocking_with(AsyncCluster.select, JobSet)
    jobs = _blocking_with(AsyncCluster.jobs, _jobs)
    nodes = _blocking(AsyncCluster.nodes)
    account = _blocking(AsyncCluster.account)
    past_usage = _blocking(AsyncCluster.past_usage)
    doctor = _blocking(AsyncCluster.doctor)
    prove = _blocking(AsyncCluster.prove)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Log out. The jobs go on."""
        if self._loop.running:
            try:
                self._loop.run(self._twin.close())
            finally:
                self._loop.stop()


def connect(
    name: str | None = None, *, config: str | os.PathLike[str] | None = None, ask: AnswerFunction | None = None
) -> Cluster:
    """Log in to a cluster, named as for `-c`, and return it. `ask` answers the login's questions."""
    twin = connect_async(name, config=config, ask=ask)
    loop = _LoopThread()
    try:
        return Cluster(loop, loop.run(twin.__aenter__()))
    except BaseException:
        loop.stop()
        raise
