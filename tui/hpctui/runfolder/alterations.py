"""Notes of what was altered or released after a plan was submitted, so that a rerun can be as its jobs last were."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import DecodeError, Struct

from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus
from hpctui.model.run import PlannedRun
from hpctui.model.scalar import from_json, to_json
from hpctui.model.shell import Command, Exchange, Reply, quote, script_via_stdin, words
from hpctui.model.spec import JobSpec


class Alteration(Struct, frozen=True):
    """New values for some tasks of an attempt. A release is `hold: false`."""

    token: str
    tasks: IndexSet
    changes: JobSpec


def note_alterations(run: PlannedRun, jobs: Iterable[JobStatus], changes: JobSpec) -> Exchange[Reply]:
    """Add a line for each job to its plan's `altered` file."""
    notes = ((run.plan(run.attempts[job.token]), Alteration(job.token, job.indices, changes)) for job in jobs)
    lines = (f"printf '%s\\n' {quote(to_json(note).decode())} >>{plan.folder}/altered || exit" for plan, note in notes)
    return (yield script_via_stdin([f"cd {quote(run.workdir)} || exit", *lines], f"note changes in {run.id}"))


def read_alterations(run: PlannedRun) -> Exchange[list[Alteration]]:
    """Read the run's alterations, oldest first."""
    files = words(run.path(f"{plan.folder}/altered") for plan in run.plans)
    found = []
    for line in (yield Command(f"cat -- {files}", label=f"read the changes in {run.id}")).stdout.splitlines():
        with suppress(DecodeError):  # a full disk cut it short
            found.append(from_json(line, Alteration))
    return found
