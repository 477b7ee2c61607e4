"""A run is a submitted workflow. Its first submission and each rerun is a plan, with a folder of its own.

Paths here are relative to the workdir, from which every job is submitted. So scripts are the same wherever
the workdir is, and can be shown without asking the cluster.
"""

import math
import posixpath
from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hpctui.model.capacity import Ceiling
from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.labels import TaskLabels
from hpctui.model.pairing import Pairing
from hpctui.model.request import Request, request_values
from hpctui.model.retry import TIME_MARGIN, Retry
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import slug
from hpctui.model.units import Duration, Gpus, Memory
from hpctui.model.uploads import Uploaded
from hpctui.model.workflow import Workflow, is_shared

RUNS = "hpctui-runs"
OWN_FOLDER_MARK = f"{RUNS}/.own-folder"
"""The file by which a run's own folder is known, also once the run is forgotten."""
PLAN_FORMAT = 2
Stream = Literal["out", "err"]
STREAMS: tuple[Stream, ...] = ("out", "err")


class Attempt(Struct, frozen=True, omit_defaults=True):
    """One job or array in the scheduler, for a job of the workflow or for some of its tasks."""

    token: str
    """The attempt's name, unique in the run: `simulate`, `simulate.try2`, `simulate.part3`."""
    job: str
    number: int
    """The number of its plan."""
    claim: str
    """The name of its submission. This is its own token, unless the scheduler takes a whole plan at once."""
    tasks: IndexSet | None = None
    shift: int = 0
    gapless: bool = field(default=False, name="packed")
    """A task's slot, its index in the scheduler, is `shift` plus its index or, if gapless, plus its position.

    Format 1 stored `gapless` as "packed", which has nothing to do with packs.
    """
    pack_size: int = 0
    """How many tasks in a row share a slot, and so an allocation; 0 if each has its own."""
    request: Request = ()
    origin: str = ""
    """For tasks that were up to date, and so are never sent: `RUN/TOKEN` of the attempt that made their results."""
    origin_indices: tuple[int, ...] = ()
    """The index that each of those tasks had there."""
    ceiling: Ceiling = Ceiling()

    @property
    def indices(self) -> IndexSet:
        """The indices of its tasks. A job that is not an array has `ONLY_TASK`."""
        return ONLY_TASK if self.tasks is None else self.tasks

    @property
    def renumbered(self) -> bool:
        """Whether the tasks' slots in the scheduler differ from their indices."""
        return self.gapless or self.shift != 0

    def slots(self, indices: IndexSet | None = None) -> IndexSet:
        """Return the slots of these tasks, or of all the attempt's tasks."""
        indices = self.indices if indices is None else indices
        places, size = self.indices.positions(indices) if self.gapless else indices, self.pack_size
        return (IndexSet((low // size, high // size) for low, high in places.ranges) if size else places).shifted(
            self.shift
        )

    def tasks_in_slots(self, slots: IndexSet) -> IndexSet:
        """Return the indices of the tasks that have these slots."""
        slots = slots.shifted(-self.shift)
        if not self.gapless:
            return slots & self.indices
        size = self.pack_size or 1
        return self.indices.at_positions(IndexSet((low * size, (high + 1) * size - 1) for low, high in slots.ranges))

    def leaders(self, indices: IndexSet | None = None) -> IndexSet:
        """Return the first task in each slot of these tasks, or of all. The scheduler starts only those."""
        if not self.pack_size:
            return self.indices if indices is None else indices
        return self.indices.at_positions(
            IndexSet.of((slot - self.shift) * self.pack_size for slot in self.slots(indices))
        )

    def in_whole_slots(self, indices: IndexSet) -> IndexSet:
        """Return those of these tasks that share their slot with no other task."""
        return indices - self.tasks_in_slots(self.slots(self.indices - indices)) if self.pack_size else indices


class FileKeys(Struct, frozen=True, omit_defaults=True):
    """Checksums that stand for a run's uploaded files in the records of its results."""

    common: str = ""
    """Of the files that no task names in `reads`, and so any may depend on."""
    read: dict[str, str] = {}
    """Of each uploaded file or folder that some task reads."""


class Plan(Struct, frozen=True, kw_only=True):
    """One submission of a run: the first, or a rerun.

    It is saved as plan.json. With the records beside it, that is enough to continue the run from any machine.
    """

    format: int = PLAN_FORMAT
    run: str
    number: int
    created: int
    scheduler: str
    site: Site
    workflow: Workflow
    """The workflow, with all defaults applied to its jobs."""
    max_jobs: int | None = None
    """The cluster's `max_jobs` setting, for a scheduler that takes the whole plan and must enforce it itself."""
    controller: str = ""
    """The name of the queue that it was made for, as clusters may share a file system; empty if it is not known."""
    checks_after: bool = False
    """Whether its jobs check their `after` parents' records, as this scheduler's version cannot be trusted to."""
    own_folder: bool = False
    """Whether the run's workdir is a folder of its own, named after it. Users call that folder a snapshot."""
    uploaded: Uploaded | None = None
    """What this plan uploaded, in brief; None if it uploaded nothing. `runfolder/uploads.py` reads the whole list."""
    edited: dict[str, JobSpec] = {}
    """The jobs that this plan took anew from the workflow's file, as that had them, with all defaults."""
    attempts: tuple[Attempt, ...]
    """Parents come before their children."""
    reused: tuple[Attempt, ...] = ()
    """The tasks that were up to date."""
    file_keys: FileKeys = FileKeys()

    @property
    def folder(self) -> str:
        """The plan's folder, relative to the workdir."""
        return f"{RUNS}/{self.run}/try{self.number}"

    @property
    def has_scripts(self) -> bool:
        """Whether it sends jobs in hpctui's own scripts. A verbatim file has none, and nor has what is up to date."""
        return bool(self.attempts) and not self.workflow.verbatim_for

    def workdir_in(self, shared: str) -> str:
        """Return the folder in which the run's jobs start, given the workdir that the user named."""
        return posixpath.join(shared, self.run) if self.own_folder else shared

    def outlasts_run(self, path: str) -> bool:
        """Whether a later run finds the same file at this path. In a run's own folder, only shared ones do."""
        return not self.own_folder or path.startswith("/") or is_shared(self.workflow, path)

    def spec(self, attempt: Attempt) -> JobSpec:
        """Return what the attempt asks of the scheduler for each slot. For a pack, its lanes and rounds add up."""
        spec, margin = self.task_spec(attempt), self.time_margin(attempt)
        if not attempt.pack_size:
            return replace(spec, time=Duration(spec.time + margin)) if spec.time and margin else spec
        lanes = self.lanes(attempt)
        return replace(
            spec,
            time=spec.time and Duration(spec.time * self.rounds(attempt) + margin),
            memory=spec.memory and Memory(spec.memory * lanes),
            cpus=(spec.cpus or 1) * lanes,
            gpus=spec.gpus and Gpus.parse(f"{spec.gpus.model}:{spec.gpus.number * lanes}".lstrip(":")),
            max_parallel=spec.throttle and spec.throttle // lanes,
        )

    def task_spec(self, attempt: Attempt) -> JobSpec:
        """Return the spec of the attempt's job, with what each of the attempt's tasks asks for."""
        spec = self.workflow.jobs[attempt.job]
        return replace(spec, **request_values(attempt.request)) if attempt.request else spec

    def lanes(self, attempt: Attempt) -> int:
        """Return how many of the attempt's tasks run at once in one allocation."""
        spec = self.workflow.jobs[attempt.job]
        limits = [spec.pack.at_once if spec.pack else 1, attempt.pack_size, len(attempt.indices), spec.throttle]
        return min(filter(None, limits)) if attempt.pack_size else 1

    def rounds(self, attempt: Attempt) -> int:
        """Return how many of the attempt's tasks run one after the other in one lane."""
        return math.ceil(min(attempt.pack_size or 1, len(attempt.indices)) / self.lanes(attempt))

    def growth_limits(self, attempt: Attempt) -> Ceiling:
        """Return the most time and memory to which retries may raise each of the attempt's tasks."""
        retry, queue = self.workflow.jobs[attempt.job].retry or Retry(0), attempt.ceiling
        time = queue.time and max(1, (queue.time - TIME_MARGIN) // self.rounds(attempt))
        memory = queue.memory // self.lanes(attempt)
        return Ceiling(
            int(min(filter(None, [retry.max_time, time]), default=0)),
            int(min(filter(None, [retry.max_memory, memory]), default=0)),
        )

    def time_margin(self, attempt: Attempt) -> int:
        """Return the seconds that the attempt asks for beyond its tasks' own. It has none if the queue has none."""
        retry = self.workflow.jobs[attempt.job].retry
        if not (retry and retry.covers("time")):
            return 0
        most = self.growth_limits(attempt).time
        return 0 if most and (self.task_spec(attempt).time or 0) > most else TIME_MARGIN

    @property
    def feeder(self) -> str:
        """The claim of the job that submits those of the plan's attempts that had no room."""
        return f"feed.plan{self.number}"

    def script(self, token: str, suffix: str = "sh") -> str:
        """Return the path of an attempt's script, relative to the workdir."""
        return f"{self.folder}/scripts/{token}.{suffix}"

    def logs_vary(self, attempt: Attempt) -> bool:
        """Whether the folder of the attempt's logs differs from task to task. Format 1 replaced nothing in it."""
        spec = self.spec(attempt)
        return self.format > 1 and attempt.tasks is not None and spec.varies(spec.logs or "")

    def log_folders(self, attempt: Attempt) -> set[str]:
        """Return the folders that the attempt's logs go in."""
        indices: list[int | str] = ["", *(attempt.indices if self.logs_vary(attempt) else ())]
        paths = (self.log(attempt, index, "out") for index in indices)
        return set(map(posixpath.dirname, paths)) if self.spec(attempt).keeps_logs else set()

    def log(self, attempt: Attempt, index: int | str, suffix: str) -> str:
        """Return the path of a task's log.

        `index` may be the scheduler's pattern for the index. It is ignored for a job that is not an array. A pattern
        cannot hold parameters, so where the folder has some, what the scheduler writes goes in the run's own folder.
        """
        spec = self.spec(attempt)
        if not spec.keeps_logs:
            return "/dev/null"
        folder = spec.logs
        if folder and self.logs_vary(attempt):
            folder = spec.filled(folder, index) if isinstance(index, int) and suffix != "report" else None
        stem = posixpath.join(folder, f"{self.run}.") if folder else f"{RUNS}/{self.run}/logs/"
        return f"{stem}{attempt.token}{'' if attempt.tasks is None else f'.{index}'}.{suffix}"


class PlannedRun(Struct, frozen=True, dict=True):
    """A run's workdir and all its plans, oldest first. It holds no states."""

    workdir: str
    """The absolute path on the cluster where its jobs are submitted and start: the run's own folder, if it has one."""
    plans: tuple[Plan, ...]

    @property
    def id(self) -> str:
        """The run's id."""
        return self.plans[0].run

    @property
    def workflow(self) -> Workflow:
        """The workflow of the latest plan."""
        return self.plans[-1].workflow

    @property
    def shared_workdir(self) -> str:
        """The workdir that the user named, which other runs use too. It holds the run's own folder, if there is one."""
        return posixpath.dirname(self.workdir) if self.plans[0].own_folder else self.workdir

    @property
    def folder(self) -> str:
        """The absolute path of the run's folder."""
        return self.path(f"{RUNS}/{self.id}")

    def path(self, relative: str) -> str:
        """Return the absolute form of a path that is relative to the workdir."""
        return posixpath.join(self.workdir, relative)

    def plan(self, attempt: Attempt) -> Plan:
        """Return the plan that the attempt belongs to."""
        return self.plans[attempt.number - 1]

    def spec_of(self, token: str) -> JobSpec:
        """Return the spec that an attempt was submitted with."""
        return self.plan(self.attempts[token]).spec(self.attempts[token])

    @property
    def as_written(self) -> dict[str, JobSpec]:
        """Each job as it was last read from the workflow's file, without what was altered since."""
        return self.plans[0].workflow.jobs | {name: job for plan in self.plans for name, job in plan.edited.items()}

    def is_replaced(self, token: str, index: int) -> bool:
        """Whether a later plan has taken over this task of an attempt."""
        return any(old.token == token and index in tasks for old, tasks, _ in self.replaced)

    def uploaded_for(self, attempt: Attempt) -> Uploaded | None:
        """Return the last upload that came before an attempt, if there was one."""
        return next((plan.uploaded for plan in reversed(self.plans[: attempt.number]) if plan.uploaded), None)

    @cached_property
    def labels(self) -> dict[str, TaskLabels]:
        """The labels of each job's tasks, by the job's name."""
        return {name: TaskLabels(job) for name, job in self.workflow.jobs.items()}

    def result_tries(self, job: str) -> dict[int, str]:
        """Return a name for the latest try of each of a job's tasks, by index, which is the same in any later run."""
        files = self.workflow.task_files[job]
        return {
            index: f"{files.names[files.positions[index]]}@{attempt.origin or f'{self.id}/{attempt.token}'}"
            for attempt, tasks in self.latest[job]
            for index in tasks
        }

    def tasks_of(self, job: str, index: int) -> IndexSet | None:
        """Return one task of a job as a row has it: None for a job that is no array."""
        return self.workflow.jobs[job].indices and IndexSet.of([index])

    def task_name(self, job: str, tasks: IndexSet | None) -> str:
        """Return a job's name with some of its tasks, as in a target: `align[S07]`."""
        return job if tasks is None else f"{job}[{self.labels[job].text(tasks)}]"

    def log(self, attempt: Attempt, index: int, stream: Stream) -> str:
        """Return the absolute path of a task's log. That of a reused task is in the run that made its results."""
        path = self.path(self.plan(attempt).log(attempt, index, stream))
        if not attempt.origin or path == "/dev/null":
            return path
        run, _, token = attempt.origin.partition("/")
        there = attempt.origin_indices[attempt.indices.positions(IndexSet.of([index])).first]
        start = path.rpartition(attempt.token)[0].replace(self.id, run)
        return f"{start}{token}{f'.{there}' * (attempt.tasks is not None)}.{stream}"

    @cached_property
    def pairings(self) -> dict[str, dict[str, Pairing]]:
        """Each job's pairings with its `after_each` parents, by their names.

        A run that began in format 1 pairs by index, as its first jobs did.
        """
        jobs, by_parameters = self.workflow.jobs, self.plans[0].format > 1
        return {
            name: {parent: Pairing(job, jobs[parent], by_parameters=by_parameters) for parent in job.after_each}
            for name, job in jobs.items()
        }

    def dependents(self, name: str, tasks: Mapping[str, IndexSet]) -> IndexSet:
        """Return the job's tasks that wait directly for any of these tasks, which are given by their job's name."""
        spec, pairings = self.workflow.jobs[name], self.pairings[name]
        return IndexSet.union(
            pairings[parent].dependents(tasks[parent]) if kind is DependencyKind.EACH else spec.task_indices
            for kind, parent in spec.parents
            if tasks.get(parent)
        )

    @cached_property
    def attempts(self) -> dict[str, Attempt]:
        """The attempts of all plans, by token."""
        return {attempt.token: attempt for plan in self.plans for attempt in (*plan.reused, *plan.attempts)}

    @cached_property
    def latest(self) -> dict[str, list[tuple[Attempt, IndexSet]]]:
        """Each job's attempts, with the tasks that no later attempt has taken over. Parents come first."""
        latest: dict[str, list[tuple[Attempt, IndexSet]]] = {name: [] for name in self.workflow.order()}
        for attempt in self.attempts.values():
            earlier = ((old, tasks - attempt.indices) for old, tasks in latest[attempt.job])
            latest[attempt.job] = [*(piece for piece in earlier if piece[1]), (attempt, attempt.indices)]
        return latest

    @cached_property
    def replaced(self) -> list[tuple[Attempt, IndexSet, int]]:
        """Each attempt with those of its tasks that a later plan took over, and that plan's number. Oldest first."""
        if len(self.plans) == 1:
            return []
        before, plan = PlannedRun(self.workdir, self.plans[:-1]), self.plans[-1]
        pieces = ((old, tasks & new.indices) for new in plan.attempts for old, tasks in before.latest.get(new.job, ()))
        return [*before.replaced, *((old, tasks, plan.number) for old, tasks in pieces if tasks)]


def run_id_prefix(name: str) -> str:
    """Return what the ids of a workflow's runs have before their last dash."""
    return slug(name)[:40]
