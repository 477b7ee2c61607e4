"""What is known of one job, in a few lines."""

import time
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace
from rich.table import Table
from rich.text import Text

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, WARNING, bar, state_span
from hpctui.drawing.usage import measures
from hpctui.model.job import ENDED, Cause, JobStatus, State
from hpctui.model.text import first_few, moment, plural, printable
from hpctui.model.units import Duration, Memory
from hpctui.model.usage import Sample
from hpctui.state.diagnosis import better_request, reason_for
from hpctui.state.usage import usage_warnings


class JobDetails(Struct, frozen=True):
    """A job, with what the cluster has told of it when asked."""

    job: JobStatus
    last_errors: Sequence[Text] = ()
    samples: Sequence[Sample] = ()
    more: dict[str, str] = {}
    """Further facts, by title."""


def headline(job: JobStatus, now: float) -> Text:
    """Return a job's state with its cause, and its expected start if that is known."""
    text = Text.assemble(state_span(job.state))
    if job.cause is Cause.NEVER:
        text.append(", and it never starts", ERROR)
    if reason := reason_for(job):
        repeats = reason.startswith(f"{job.state} by ") and job.cause is not Cause.NEVER
        text.append(printable(reason.removeprefix(job.state) if repeats else f": {reason}"))
    if job.expected and job.expected > now:
        text.append(f"; expected to start at {moment(job.expected)}")
    return text


def remedy(job: JobStatus) -> str:
    """Return the name of the action that may mend a job, or "".

    No change of its request helps a job whose parent failed.
    """
    if job.state is State.FAILED:
        return "rerun"
    return "alter" if job.cause and job.state in (State.PENDING, State.HELD) and not job.after else ""


def details_table(monitor: ClusterMonitor, known: JobDetails, state: Text) -> Table:
    """Return a table of a job's state, last errors, usage, request and paths."""
    job, samples = known.job, known.samples
    using = _using(job, samples) if samples and job.state is State.RUNNING else ""
    if samples and job.state in ENDED:
        peak, spent = (samples[-1].peak_memory or 0) >> 20, int(samples[-1].cpu_seconds or 0)
        job = replace(job, memory_used=max(peak, job.memory_used or 0) or None, cpu_used=job.cpu_used or spent or None)
    table = Table.grid(padding=(0, 2))
    table.add_column(style=FAINT, no_wrap=True)
    table.add_column(overflow="fold")
    first: list[tuple[str, str | Text]] = [("State", state), *known.more.items(), ("Uses", using)]
    for label, value in [*first, ("Last errors", Text("\n").join(known.last_errors)), *_facts(monitor, job)]:
        if value:
            table.add_row(label, value if isinstance(value, Text) else Text(printable(value)))
    return table


def _facts(monitor: ClusterMonitor, job: JobStatus) -> Iterator[tuple[str, str | Text]]:
    if job.state in ENDED and job.started is not None:
        yield "Used", _usage(job)
        request = better_request(job)
        yield (
            "Suggested",
            _joined(request.time and f"time: {request.time}", request.memory and f"memory: {request.memory}"),
        )
    yield (
        "Asked for",
        _joined(
            job.nodes and plural(job.nodes, "node"),
            job.cpus and plural(job.cpus, "CPU"),
            job.gpus and plural(job.gpus, "GPU"),
            job.memory and Memory(job.memory).brief,
            job.time_limit and Duration(job.time_limit),
            job.queue and f"queue {job.queue}",
            job.account and f"account {job.account}",
        ),
    )
    code = job.exit_code is not None and f"exit code {job.exit_code}"
    yield (
        "Job",
        _joined(monitor.address(job), job.user, job.native_state, code, job.hosts and f"on {job.hosts}"),
    )
    times = {"submitted": job.submitted, "started": job.started, "ended": job.ended}
    if said := [f"{label} {moment(at)}" for label, at in times.items() if at]:
        yield "Times", f"{_joined(*said)} {time.strftime('%Z')}"
    if run := monitor.run_of(job):
        spec = run.workflow.jobs[job.name]
        yield "Parameters", _joined(*(f"{key}={value}" for key, value in spec.parameters(job.indices.first).items()))
        series = monitor.snapshot.metrics.get(run.id, {}).get((job.token, job.indices.first), {})
        yield "Metrics", _joined(*(f"{name} {each.sparkline(16)} {each.last:.6g}" for name, each in series.items()))
        for title, paths in (("Reads", spec.reads), ("Creates", spec.creates)):
            yield title, _joined(*(spec.filled(path, job.indices.first) for path in paths))
        yield "Depends on", _joined(*(f"{parent} ({kind})" for kind, parent in spec.parents))
        for number, earlier in enumerate(monitor.tries_of(job)[:-1], 1):
            yield (
                f"Try {number}",
                _joined(
                    earlier.cause is not Cause.CHECKPOINT and earlier.state,
                    reason_for(earlier),
                    earlier.memory and Memory(earlier.memory).brief,
                    earlier.time_limit and Duration(earlier.time_limit),
                    monitor.address(earlier),
                ),
            )
    else:
        yield "Depends on", _joined(*(f"{parent} ({kind})" for kind, parent in job.after))
    yield "At once", plural(job.throttle, "task") if job.throttle else ""
    yield "Workdir", run.workdir if run else job.workdir
    if run and (uploaded := run.uploaded_for(run.attempts[job.token])):
        yield "Commit", uploaded.commit[:12] + ", with changes" * uploaded.dirty
        if uploaded.kept:
            yield "Kept", f"the cluster's {first_few(uploaded.kept, 5, uploaded.kept_count)}"
    yield "stdout", monitor.log_path(job, "out")
    yield "stderr", monitor.log_path(job, "err")


def _using(job: JobStatus, samples: Sequence[Sample]) -> Text:
    lines = [Text(f"{each.title:<7}{each.words}") for each in measures(job, samples)]
    return Text("\n").join([*lines, *(Text(each, WARNING) for each in usage_warnings(job, samples[-1]))])


def _joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def _usage(job: JobStatus) -> Text:
    elapsed = job.elapsed(0) or 0
    amounts: list[tuple[str, str, int, int | None, object]] = [
        ("time", Duration(elapsed).brief, elapsed, job.time_limit, job.time_limit and Duration(job.time_limit))
    ]
    if job.memory_used:
        asked = job.memory and Memory(job.memory).brief
        amounts.append(("memory", Memory(job.memory_used).brief, job.memory_used, job.memory, asked))
    if job.cpu_used is not None and job.cpus and elapsed:
        busy = job.cpu_used / elapsed
        amounts.append(("CPU", f"{busy:.1f}", job.cpu_used, job.cpus * elapsed, job.cpus))
    return Text("\n").join(
        Text.assemble(f"{name:<7}", *bar(used / limit, 10, ACCENT), f" {shown} of {asked}")
        if limit
        else Text(f"{name:<7}{shown}")
        for name, shown, used, limit, asked in amounts
    )
