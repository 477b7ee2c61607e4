"""Looking and reaching inside jobs: what they use, a command or a terminal, and ports."""

from collections.abc import AsyncIterable, Callable, Sequence
from typing import Any

from hpctui.api.client import Client
from hpctui.model.job import JobStatus
from hpctui.model.selection import Selection, by_cluster
from hpctui.model.shell import Reply
from hpctui.model.usage import Sample
from hpctui.operations.inside import forward, shell
from hpctui.operations.inside.forward import Forward
from hpctui.operations.usage import task_samples
from hpctui.state.grouping import split_into_tasks
from hpctui.state.usage import coverage, covered_cpus, covered_memory, usage_warnings

__all__ = ["Forward", "Inside", "usage_rows"]


async def usage_rows(client: Client, selections: Sequence[Selection]) -> list[dict[str, Any]]:
    """Return the JSON of what each selected task uses. A figure that is not known is None."""
    rows = []
    for cluster, jobs in by_cluster(selections).items():
        session, tasks = client.session(cluster), list(split_into_tasks(jobs))
        for task, samples in zip(tasks, await task_samples(session, tasks, whole=False), strict=True):
            names = {
                "cluster": cluster,
                "id": session.address(task) or None,
                "run": task.run or None,
                "name": task.name,
            }
            names |= {"target": session.label(task)}
            rows.append(
                names | {"index": task.tasks and task.tasks.first, "state": task.state} | _figures(task, samples)
            )
    return rows


def _figures(task: JobStatus, samples: Sequence[Sample]) -> dict[str, Any]:
    last = samples[-1] if samples else Sample(0, 0)
    return {
        "cpu_percent": last.mean_cpu_percent if task.ended else last.cpu_percent,
        "cpu_seconds": last.cpu_seconds,
        "cpus": covered_cpus(task, last),
        "memory_bytes": last.memory,
        "peak_memory_bytes": last.peak_memory,
        "requested_memory_bytes": covered_memory(task, last),
        "gpu_percent": last.gpu_percent,
        "gpu_memory_bytes": last.gpu_memory,
        "covers": coverage(task, last) if samples else None,
        "warnings": usage_warnings(task, last),
    }


class Inside:
    """The way into the one running task of a selection. Making it raises if there is no such task."""

    def __init__(self, client: Client, selection: Selection) -> None:
        self._client, self._session = client, client.session(selection.cluster)
        self._task = shell.running_task(self._session, selection.jobs)
        self.label = self._session.label(self._task)

    async def terminal(self, command: Sequence[str] = ()) -> int:
        """Give this process's terminal to a command in the job, or else to a shell, and return the exit code."""
        return await shell.run_in_terminal(self._session, self._task, command)

    async def run(
        self, command: Sequence[str], input: AsyncIterable[bytes], output: Callable[[bytes], object]
    ) -> Reply:
        """Run a command in the job. Its stdout goes to `output`, and the reply has its exit code and stderr."""
        return await shell.run_with_streams(self._session, self._task, command, input, output)

    async def logged_urls(self) -> dict[int, str]:
        """Return the URLs in the job's logs, by their ports."""
        return await forward.logged_urls(self._session, self._task)

    async def forward(self, port: int, local_port: int | None = None) -> Forward:
        """Forward a port of the job's node to this machine, until the job ends or the client is closed."""
        opened = await forward.open_forward(self._session, self._task, port, local_port)
        self._client.forwards = [*self._client.open_forwards, opened]
        return opened
