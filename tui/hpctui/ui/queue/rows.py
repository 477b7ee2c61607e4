"""A row of the job table."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from msgspec import Struct

from hpctui.model.job import JobStatus, State
from hpctui.model.metrics import Series
from hpctui.model.usage import Sample

RowKey = tuple[object, ...]


class QueueRow(Struct, gc=False, eq=False):
    """One row of the job table: a run, a job, an array or some of its tasks.

    There may be 100,000, so a plain job's row is little more than the job.
    """

    cluster: str
    job: JobStatus
    """The first of its jobs."""
    group: Sequence[JobStatus] = ()
    counts: dict[State, int] | None = None
    """Set for a row that stands for several tasks."""
    depth: int = 0
    is_run: bool = False
    is_task: bool = False
    open: bool | None = None
    """None for a row that cannot be opened."""
    whole: int = 0
    """The number of all its tasks, where a filter may have left some out."""
    label: str = ""
    """The label of a single task that has one."""
    metrics: Mapping[str, Series] = MappingProxyType({})
    usage: Sample | None = None
    """The last sample of a single running task."""
    warning: str = ""
    """What its running tasks waste, or are about to run out of."""
    place: int = 0
    """A top-level row's sort key in the default order."""
    words: str = ""
    """The text in which the filter looks for a word: empty until `note_words`."""

    @property
    def jobs(self) -> Sequence[JobStatus]:
        """All the jobs that the row stands for."""
        return self.group or (self.job,)

    @property
    def state(self) -> State:
        """The job's state, or the first of the counted states in a row of several. A DAG has its DAGMan's."""
        return next(iter(self.counts)) if self.counts and not self.job.nodes_of_dag else self.job.state

    @property
    def name(self) -> str:
        """The run's id, the task's label or index, or the job's name."""
        job = self.job
        return job.run if self.is_run else self.label or f"[{job.tasks}]" if self.is_task else job.title or job.name

    @property
    def key(self) -> RowKey:
        """The row's identity, which is the same in every snapshot, even after a rerun."""
        job = self.job
        whose = (job.run, "") if self.is_run else job.key
        return (self.cluster, *whose, *([job.indices.first if job.size == 1 else "rest"] * self.is_task))
