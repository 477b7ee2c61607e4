"""What the commands print: data on stdout, and messages on stderr."""

import sys
from collections.abc import Sequence

import click
import msgspec

from hpctui.api.monitor import ClusterMonitor
from hpctui.model.job import JobStatus, State
from hpctui.model.text import aligned, printable_lines
from hpctui.model.units import Duration
from hpctui.state.diagnosis import reason_for, start_estimate
from hpctui.state.grouping import alike_groups, merged


def say(message: str) -> None:
    """Print a message on stderr."""
    click.echo(printable_lines(message), err=True)


def print_json(value: object) -> None:
    """Print a value as indented JSON on stdout."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_jobs(found: Sequence[tuple[ClusterMonitor, Sequence[JobStatus]]], *, earlier: bool = False) -> None:
    """Print a table of jobs, with alike tasks in one row. The cluster is shown only if there are several.

    With `earlier`, a run's replaced attempts stand above it.
    """
    rows = [("CLUSTER", "ID", "JOB", "STATE", "TIME", "WHERE, OR WHY")]
    for monitor, jobs in found:
        replaced = {run: status.earlier for run, status in monitor.snapshot.runs.items()} if earlier else {}
        old = {(job.attempt_key, job.indices.first) for rows in replaced.values() for job in rows}
        jobs = [each for job in jobs for each in (*replaced.pop(job.run, ()), job)]
        now = monitor.now()
        for members in alike_groups(jobs):
            job = merged(members)
            # Where a scheduler makes a job of each task, no one id stands for the row.
            several = job.run and job.size > 1 and len({each.id for each in members}) > 1
            address = "several" if several else monitor.address(job)
            name = monitor.label(job) if job.run else monitor.task_name(job)
            name += " (replaced)" * ((job.attempt_key, job.indices.first) in old)
            elapsed = max((time for each in members if (time := each.elapsed(now)) is not None), default=None)
            took = "-" if elapsed is None else "≤ " * (job.size > 1) + str(Duration(elapsed))
            where = job.hosts if job.state is State.RUNNING and job.size == 1 else ""
            why = "; ".join(filter(None, (start_estimate(job, now), reason_for(job))))
            rows.append((monitor.name, address or "-", name, job.state, took, why or where))
    click.echo("\n".join(aligned([row[len(found) == 1 :] for row in rows])))
