"""Decides which tasks of a new run are up to date, and why each of the others has to run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from msgspec import Struct

from hpctui.model.indices import IndexSet
from hpctui.model.paths import folders_above
from hpctui.model.run import Attempt, FileKeys, Plan, PlannedRun
from hpctui.model.task_files import checksum, parents_checksums
from hpctui.runfolder.results import Result
from hpctui.schedulers.task_lines import uploaded_reads_checksum

UP_TO_DATE = "up to date"


class Findings(Struct, frozen=True):
    """What the cluster has of a workflow's results."""

    results: Mapping[str, Result | None]
    """The records, by name."""
    stamps: Mapping[str, str]
    """How the paths in those stand now."""
    failed: Callable[[str, int], bool]
    """Whether a task of this origin is known to have ended badly, although its work exited with 0."""


class Decision(Struct, frozen=True):
    """Which tasks are reused, and for each job its tasks by the reason for which they run, or do not."""

    reused: list[Attempt]
    reasons: dict[str, dict[str, IndexSet]]


def file_keys(plan: Plan, digests: Mapping[str, str]) -> FileKeys:
    """Return the checksums that stand for the uploaded files, which are given with their own."""
    workflow = plan.workflow
    if not digests:
        return FileKeys()
    wanted = {path for files in workflow.task_files.values() for paths in files.reads for path in paths}
    tables = {job.sheet.name.removeprefix("./") for job in workflow.jobs.values() if job.sheet}
    # A path that every task of a job reads may matter to the other jobs too.
    for_all = {
        path for files in workflow.task_files.values() for path in set(files.reads[0]).intersection(*files.reads)
    }
    common, read = [], defaultdict(list)
    for name in sorted(digests):
        line, paths = f"{digests[name]} {name}", wanted.intersection([name, *folders_above(name)])
        for path in paths:
            read[path].append(line)
        if paths <= for_all and name != workflow.file and name not in tables:
            common.append(line)
    return FileKeys(checksum("\0".join(common)), {path: checksum("\0".join(lines)) for path, lines in read.items()})


def decide_on_reuse(plan: Plan, found: Findings, *, any_code: bool) -> Decision:
    """Decide on every task of a first plan. With `any_code`, changes to scripts and common uploads are overlooked."""
    judge = _Judge(PlannedRun("", (plan,)), found, any_code)
    reasons, reused = {}, []
    for name in plan.workflow.order():
        by_reason, by_origin = defaultdict(list), defaultdict[str, dict[int, int]](dict)
        for index, verdict in judge.verdicts(name):
            by_reason[verdict if isinstance(verdict, str) else UP_TO_DATE].append(index)
            if not isinstance(verdict, str):
                by_origin[verdict.key.origin][index] = int(verdict.key.task)
        reasons[name] = {reason: IndexSet.of(indices) for reason, indices in by_reason.items()}
        for origin, tasks in by_origin.items():
            own = plan.workflow.jobs[name].indices and IndexSet.of(tasks)
            reused.append(Attempt("", name, 1, "", own, origin=origin, origin_indices=tuple(tasks.values())))
    return Decision(reused, reasons)


class _Judge:
    """Goes through a workflow's jobs, parents first, and keeps what their children need to know."""

    def __init__(self, run: PlannedRun, found: Findings, any_code: bool) -> None:
        self._run, self._plan, self._found, self._any_code = run, run.plans[0], found, any_code
        self._tries: dict[str, dict[int, str]] = {}
        """The tries whose results are up to date, as in `PlannedRun.result_tries`; "" for a task that runs."""
        self._remade: set[str] = set()

    def verdicts(self, name: str) -> Iterator[tuple[int, Result | str]]:
        """Yield each task's index with its record if it is up to date, or else with the reason."""
        spec, files = self._plan.workflow.jobs[name], self._plan.workflow.task_files[name]
        tries = self._tries[name] = dict.fromkeys(spec.task_indices, "")
        if not spec.creates:
            yield from ((index, "it has no `creates`") for index in tries)
            return
        parents = parents_checksums(spec, self._run.pairings[name], self._tries.__getitem__)
        after_new = self._after_tasks_that_run(name)
        for index, at in files.positions.items():
            result = self._found.results.get(files.names[at], "it has not run before") or "its last try did not succeed"
            if not isinstance(result, str):
                reason = self._change(name, at, result) or ("a parent runs" if index in after_new else "")
                reason = reason or "a parent task is new, gone or was redone" * (result.key.parents != parents[index])
                result = reason or result
            if isinstance(result, str):
                self._remade.update(files.creates[at])
            else:
                tries[index] = f"{files.names[at]}@{result.key.origin}"
            yield index, result

    def _after_tasks_that_run(self, name: str) -> Collection[int]:
        running = {
            parent: IndexSet.of(index for index, own in self._tries[parent].items() if not own)
            for _, parent in self._plan.workflow.jobs[name].parents
        }
        return set(self._run.dependents(name, running))

    def _change(self, name: str, at: int, result: Result) -> str:
        """Return what has changed for a task since its record was made, or ""."""
        plan, files, stamps, key = self._plan, self._plan.workflow.task_files[name], self._found.stamps, result.key
        reads, creates = files.reads[at], files.creates[at]
        if self._found.failed(key.origin, int(key.task)):
            return "its last try did not succeed"
        if plan.own_folder and not all(map(plan.outlasts_run, (*creates, *result.read))):
            return "its files are in a snapshot, and not under `share`"
        if key.work != files.definitions[at]:
            return "its work, parameters or environment have changed"
        if any(path not in stamps for path in creates):
            return "what it created is gone"
        if any(stamps[path] != result.created.get(path) for path in creates):
            return "what it created has been changed"
        stamped = (path for path in reads if not (plan.own_folder and path in plan.file_keys.read))
        changed = [path for path, stamp in result.read.items() if stamps.get(path) != stamp]
        if (
            key.reads != uploaded_reads_checksum(plan, reads)
            or any(path not in result.read for path in stamped)
            or any(path in reads or path not in files.scripts[at] for path in changed)
        ):
            return "what it reads has changed"
        if not self._remade.isdisjoint(reads):
            return "what it reads is made again"
        if key.uploads != (plan.file_keys.common or "-") and not self._any_code:
            return "uploaded files have changed; --reuse overlooks that"
        if changed and not self._any_code:
            return f"{changed[0]} has changed; --reuse overlooks that"
        return ""
