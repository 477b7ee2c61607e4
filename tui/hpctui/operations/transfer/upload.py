"""Uploads the files of a run's last plan."""

from collections.abc import Callable

from msgspec.structs import replace

from hpctui.model.conflicts import OnConflict
from hpctui.model.run import PlannedRun
from hpctui.model.shell import quote
from hpctui.model.text import printable
from hpctui.model.uploads import Uploaded
from hpctui.operations.transfer.choosing import ChosenFiles
from hpctui.operations.transfer.own_folder import fill_own_folder
from hpctui.operations.transfer.staging import run_step
from hpctui.operations.transfer.updating import update_workdir
from hpctui.runfolder.links import link_lines
from hpctui.tracking.session import ClusterSession

Progress = Callable[[str], object]
MAX_KEPT_IN_PLAN = 20


async def upload(
    session: ClusterSession, run: PlannedRun, chosen: ChosenFiles, on_conflict: OnConflict, progress: Progress
) -> PlannedRun:
    """Put the chosen files in the run's workdir, and return the run with a note of them in its last plan.

    That plan is not on the cluster yet. If it is not the first, the run's own live tasks see the new files.
    """
    *earlier, plan = run.plans
    kept, conflicts = list[str](), 0
    if plan.own_folder and not earlier:
        line = await fill_own_folder(session, run, chosen)
    elif plan.own_folder or run.workflow.upload_paths:
        kept, conflicts, line = await update_workdir(session, run, chosen, on_conflict)
        if plan.own_folder and plan.workflow.share:
            await run_step(session, [f"cd {quote(run.workdir)} || exit", *link_lines(plan.workflow)], run.workdir)
    else:
        return run
    progress(line)
    first_kept = tuple(map(printable, kept[:MAX_KEPT_IN_PLAN]))
    uploaded = Uploaded(len(chosen.files), chosen.size, chosen.commit, chosen.dirty, first_kept, len(kept), conflicts)
    return PlannedRun(run.workdir, (*earlier, replace(plan, uploaded=uploaded)))
