"""What the commands print: data on stdout, and messages on stderr."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import click
import msgspec

from hpctui.model.job import Job, State
from hpctui.model.text import printable, printable_lines
from hpctui.model.units import Duration
from hpctui.operations.connection import Connection
from hpctui.operations.control import merged
from hpctui.operations.diagnose import why

Found = tuple[Connection, Sequence[Job]]


def say(message: str) -> None:
    click.echo(printable_lines(message), err=True)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def json_jobs(found: Iterable[Found]) -> list[dict[str, object]]:
    return [json_job(connection, task) for connection, jobs in found for job in jobs for task in job.each_task()]


def json_job(connection: Connection, job: Job) -> dict[str, object]:
    return {
        "cluster": connection.name,
        "id": connection.address(job) or None,
        "run": job.run or None,
        "name": job.name,
        "index": job.tasks.first if job.tasks else None,
        "state": job.state,
        "native_state": job.native_state or None,
        "reason": why(job) or None,
        "exit_code": job.exit_code,
        "submitted": _iso(job.submitted),
        "started": _iso(job.started),
        "ended": _iso(job.ended),
        "stdout": connection.log_path(job, "out") or None,
        "stderr": connection.log_path(job, "err") or None,
    }


def _iso(epoch: int | None) -> str | None:
    return None if epoch is None else datetime.fromtimestamp(epoch).astimezone().isoformat()


def counts_line(counts: Mapping[State, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def print_jobs(found: Sequence[Found]) -> None:
    rows = [("CLUSTER", "ID", "JOB", "STATE", "TIME", "WHERE, OR WHY")]
    for connection, jobs in found:
        for job in merged(jobs):
            name = (f"{job.run}/" if job.run else "") + job.name + ("" if job.tasks is None else f"[{job.tasks}]")
            elapsed = job.elapsed(connection.now()) if job.size == 1 else None
            time = "" if elapsed is None else str(Duration(elapsed))
            where = job.hosts if job.state is State.RUNNING and job.size == 1 else ""
            rows.append(
                (connection.name, connection.address(job) or "-", name, job.state, time or "-", why(job) or where)
            )
    print_table([row[len(found) == 1 :] for row in rows])


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [min(50, max(len(cell) for cell in column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(printable(cell).ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip() for row in rows)
    click.echo("\n".join(lines))
