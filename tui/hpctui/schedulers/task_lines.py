"""What differs from task to task, as lines for the plan's data files: parameters, logs, and files."""

from collections.abc import Iterator

from hpctui.model.batches import grouped_by
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import quote, words
from hpctui.model.spec import JobSpec
from hpctui.model.task_files import checksum, parents_checksums
from hpctui.runfolder.results import ResultKey, results_folder
from hpctui.runfolder.task_data import task_data_command, task_data_files


def data_files(run: PlannedRun) -> dict[str, str]:
    """Return the data files of the run's last plan, by path."""
    plan, files = run.plans[-1], dict[str, str]()
    for name, attempts in grouped_by(plan.attempts, lambda attempt: attempt.job).items():
        spec = plan.workflow.jobs[name]
        assignments = [[f"{key}={quote(value)}" for value in spec.column(key)] for key in listed_parameters(spec)]
        parents = parents_checksums(spec, run.pairings[name], run.result_tries) if spec.creates else {}
        for attempt in attempts:
            kinds = {
                "parameters": assignments
                and (" ".join(["export", *(each[at - 1] for each in assignments)]) for at in attempt.indices),
                "logs": plan.logs_vary(attempt) and _log_lines(plan, attempt),
                "files": names_files(spec) and _file_lines(run, attempt, parents),
            }
            for kind, lines in kinds.items():
                if lines:
                    files |= task_data_files(
                        plan, f"{attempt.token}.{kind}", dict(zip(attempt.indices, lines, strict=True))
                    )
    return files


def listed_parameters(spec: JobSpec) -> list[str]:
    """Return the parameters whose values are in the data files: a table's, and those of globs."""
    return [name for name in spec.parameter_names if name not in spec.sweep or name in spec.globs]


def names_files(spec: JobSpec) -> bool:
    """Whether the job's tasks check their files, and keep records of their results."""
    return bool(spec.reads or spec.creates)


def open_task_logs(attempt: Attempt) -> str:
    """Return the shell command that sends the running task's output to logs whose folder has parameters."""
    return task_data_command(f"{attempt.token}.logs")


def prepare_results(plan: Plan, attempt: Attempt) -> str:
    """Return the shell command that a task which names files runs in the workdir, before its work."""
    return f"hpctui_prepare_results {attempt.token} {results_folder(plan)}"


def uploaded_reads_checksum(plan: Plan, reads: tuple[str, ...]) -> str:
    """Return a checksum of those of a task's `reads` that were uploaded."""
    return checksum(" ".join(plan.file_keys.read.get(path, "") for path in reads)) if plan.file_keys.read else "-"


def _log_lines(plan: Plan, attempt: Attempt) -> Iterator[str]:
    for index in attempt.indices:
        yield f"exec >>{quote(plan.log(attempt, index, 'out'))} 2>>{quote(plan.log(attempt, index, 'err'))}"


def _file_lines(run: PlannedRun, attempt: Attempt, parents: dict[int, str]) -> Iterator[str]:
    """The lines that results.sh expects. In a run's own folder each upload is a new copy, so its stamp says nothing."""
    plan, files = run.plans[-1], run.workflow.task_files[attempt.job]
    for index in attempt.indices:
        at = files.positions[index]
        reads, creates = files.reads[at], files.creates[at]
        line = f"hpctui_reads=({words(reads)}) hpctui_creates=({words(creates)})"
        if creates:
            stamped = [path for path in reads if not (plan.own_folder and path in plan.file_keys.read)]
            stamped += (path for path in files.scripts[at] if plan.outlasts_run(path) and path not in creates)
            key = ResultKey(
                files.definitions[at], plan.file_keys.common or "-", uploaded_reads_checksum(plan, reads),
                parents[index], f"{run.id}/{attempt.token}", str(index),
            )  # fmt: skip
            line += f" hpctui_stamped=({words(stamped)}) hpctui_name={files.names[at]} hpctui_key='{' '.join(key)}'"
        yield line
