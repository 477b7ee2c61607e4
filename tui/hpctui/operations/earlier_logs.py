"""Keeping the logs that a rerun would write over, as it does where a directive gives a log a fixed name."""

import itertools
from collections.abc import Iterator, Sequence

from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus
from hpctui.model.run import STREAMS
from hpctui.model.shell import script_via_stdin, words
from hpctui.tracking.log_paths import log_copy_path, log_path
from hpctui.tracking.session import ClusterSession

_KEEP = """keep() { [[ ! -f $1 || ! -s $1 ]] || { mkdir -p -- "${2%/*}" && cp -p -- "$1" "$2"; } || exit; }
keep_too() { [[ ! -f $1 ]] || ln -f -- "$1" "$2" || cp -p -- "$1" "$2" || exit; }"""


async def keep_earlier_logs(session: ClusterSession, jobs: Sequence[JobStatus], run_id: str) -> None:
    """Copy these ended jobs' own logs into the folder of the run that repeats them, or raise if that fails."""
    copies: dict[str, list[str]] = {}
    for log, copy in dict.fromkeys(each for job in jobs if job.started for each in _copies(session, job, run_id)):
        copies.setdefault(log, []).append(copy)
    if copies:
        lines = [_KEEP]
        for log, (first, *others) in copies.items():  # the tasks of an array may all write to one log
            lines += [f"keep {words([log, first])}", *(f"keep_too {words([first, other])}" for other in others)]
        reply = await session.run(script_via_stdin(lines, "keep the earlier logs", timeout=600), slow=True)
        if reply.code:
            raise Refused(
                f"nothing was submitted, because a log that it would replace cannot be kept: {reply.error_message}"
            )


def _copies(session: ClusterSession, job: JobStatus, run_id: str) -> Iterator[tuple[str, str]]:
    """Yield the path of each of the job's logs whose name does not change with its id, and the path of its copy."""
    for task, stream in itertools.product(job.each_task(), STREAMS):
        if copy := log_copy_path(session, task, stream, run_id, session.run_of(job)):
            yield log_path(session, task, stream), copy
