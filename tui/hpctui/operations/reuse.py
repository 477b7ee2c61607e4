"""Finding out which of a new run's tasks are up to date, and whether a live run is making the same files."""

import asyncio
import posixpath
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Literal

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import BAD, ENDED
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.text import printable
from hpctui.model.workflow import is_shared
from hpctui.planning.file_checks import created_paths
from hpctui.planning.reuse import Decision, Findings, decide_on_reuse, file_keys
from hpctui.runfolder.results import read_result_stamps, read_results
from hpctui.runfolder.uploads import read_uploads
from hpctui.store.index import StoreError
from hpctui.tracking.session import ClusterSession

ReusePolicy = Literal["usual", "never", "despite changed code"]
"""Whether results are reused as usual, not at all (`--force`), or also if the code has changed (`--reuse`)."""


def reuse_policy(*, force: bool, reuse: bool) -> ReusePolicy:
    """Return what the user's flags say. `force` wins."""
    return "never" if force else "despite changed code" if reuse else "usual"


async def uploaded_digests(session: ClusterSession, run: PlannedRun) -> dict[str, str]:
    """Return the checksum of each file of the run's latest upload. One that was kept as it is, is like no other."""
    return {name: file.digest or run.id for name, file in (await session.drive(read_uploads(run), slow=True)).items()}


async def find_reusable(
    session: ClusterSession, plan: Plan, workdir: str, digests: Mapping[str, str], policy: ReusePolicy
) -> tuple[Plan, Decision]:
    """Return a first plan with the keys of its uploaded files, and what is up to date. It takes two round trips."""
    plan = replace(plan, file_keys=await asyncio.to_thread(file_keys, plan, digests))
    if policy == "never":
        return plan, Decision(
            [], {name: {"it is forced": job.task_indices} for name, job in plan.workflow.jobs.items()}
        )
    files = plan.workflow.task_files
    creating = [files[name] for name, job in plan.workflow.jobs.items() if job.creates]
    names = await asyncio.to_thread(lambda: [name for each in creating for name in each.names])
    results = await session.drive(read_results(workdir, names), slow=True) if names else {}
    paths = {path for result in results.values() if result for path in (*result.read, *result.created)}
    stamps = await session.drive(read_result_stamps(workdir, paths), slow=True) if paths else {}
    found = Findings(results, stamps, _known_failures(session))
    return plan, await asyncio.to_thread(decide_on_reuse, plan, found, any_code=policy == "despite changed code")


def _known_failures(session: ClusterSession) -> Callable[[str, int], bool]:
    """Return a test for the tasks that this machine has seen fail, as one may whose work exited with 0."""

    @cache
    def failed_tasks(origin: str) -> IndexSet:
        run, _, token = origin.partition("/")
        status = session.snapshot.runs.get(run)
        with suppress(StoreError):
            status = status or session.store.load(session.name, run)
        rows = (*status.earlier, *status.rows) if status else ()
        return IndexSet.union(job.indices for job in rows if job.token == token and job.state in BAD)

    return lambda origin, index: index in failed_tasks(origin)


def require_no_rival(session: ClusterSession, run: PlannedRun) -> None:
    """Raise if a task of another run, which may still be live, creates a path that a job of the last plan creates."""
    ours: dict[str, str] | None = None
    for other in session.snapshot.runs.values():
        if other.run.id == run.id or not other.run.workflow.tracks_results or not other.may_still_run:
            continue
        jobs = {attempt.job for attempt in run.plans[-1].attempts}
        ours = {_absolute(run, path): path for path in created_paths(run, jobs)} if ours is None else ours
        tasks = {(job.name, index): job for job in other.rows if job.state not in ENDED for index in job.indices}
        for path, task in created_paths(other.run).items():
            if (task in tasks or not other.jobs) and (name := ours.get(_absolute(other.run, path))):
                state = tasks[task].state if tasks else "being submitted"
                whose = f"{other.run.id}/{other.run.task_name(task[0], other.run.tasks_of(*task))}"
                raise Refused(
                    printable(
                        f"nothing was submitted: {whose} is {state}, and creates {name} too; wait for it, or cancel it"
                    )
                )


def _absolute(run: PlannedRun, path: str) -> str:
    shared = run.plans[0].own_folder and is_shared(run.workflow, path)
    return posixpath.join(run.shared_workdir if shared else run.workdir, path)
