"""Reading a job's log, in bounded pieces, and its script."""

import asyncio
from contextlib import suppress

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.job import LOG_END, NODE_CLOCK_SLACK, JobStatus, State
from hpctui.model.results import LogPiece
from hpctui.model.run import STREAMS, PlannedRun, Stream
from hpctui.model.shell import Command, quote
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.session import ClusterSession


async def read_log(
    session: ClusterSession, job: JobStatus, stream: Stream, start: int | None, limit: int
) -> LogPiece | None:
    """Return at most `limit` bytes of a log from `start`, or else its last ones; None if it is not there yet.

    For a row that stands for one try, the log is that try's part of the file.
    """
    path = log_path(session, job, stream)
    begin = f"$((size > {limit} ? size - {limit} : 0))" if start is None else start
    which = STREAMS.index(stream)
    first, end = (job.log_starts[which], job.log_ends[which]) if job.log_ends else (0, LOG_END[which])
    script = f"""file={quote(path)}{_search_if_missing(session, job, stream, path)}
[[ -f $file ]] || exit 2
size=$(wc -c <"$file") || exit
((size = size > {end} ? {end} : size, size = size > {first} ? size - {first} : 0))
start={begin} inode=($(ls -diL -- "$file"))
echo $start $size $inode
((start >= size)) || tail -c +$((start + {first + 1})) <"$file" |
    head -c $((size - start < {limit} ? size - start : {limit}))"""
    reply = await session.run(Command(script, label=f"read {path}"), slow=True, quiet=True)
    if reply.code == 2:
        return await _peek(session, job, stream, start, limit)
    head, _, data = reply.checked().stdout.partition(b"\n")
    at, size, inode = head.decode().split()
    return LogPiece(int(at), data, int(size), inode)


def _search_if_missing(session: ClusterSession, job: JobStatus, stream: Stream, path: str) -> str:
    """Return shell lines that look for a missing log with any text in the guessed parts of its path, if it has some.

    If the path has the job's id, the newest match is taken. Otherwise only one may have been written while the job ran.
    """
    scheduler, task = session.known_scheduler, session.with_slots(job)
    if not scheduler or not job.started or scheduler.log_path(task, stream) != path:
        return ""
    if len(parts := scheduler.certain_log_parts(task, stream)) == 1:
        return ""
    has_id = any(id in part.removeprefix(job.workdir) for part in parts for id in {job.id, job.raw_id} - {""})
    in_time = f"written >= {job.started - NODE_CLOCK_SLACK}"
    in_time += f" && written <= {job.ended + NODE_CLOCK_SLACK}" if job.ended else ""
    return f"""
[[ -f $file ]] || {{
    matches=0 newest=
    for match in {"*".join(map(quote, parts))}; do
        [[ -f $match ]] && written=$(date -r "$match" +%s) && (({in_time})) || continue
        ((++matches))
        [[ $newest -nt $match ]] || newest=$match
    done
    ((matches {">=" if has_id else "=="} 1)) && file=$newest
}}"""


async def _peek(
    session: ClusterSession, job: JobStatus, stream: Stream, start: int | None, limit: int
) -> LogPiece | None:
    """Return a piece of a running job's output from the scheduler, for a log that is not on disk yet."""
    running = job.state is State.RUNNING and session.known_scheduler and not session.is_packed(job)
    command = session.scheduler.peek(session.with_slots(job), stream) if running else None
    if not command or (reply := await session.run(command, slow=True)).code:
        return None
    at = max(0, len(reply.stdout) - limit) if start is None else start
    return LogPiece(at, reply.stdout[at : at + limit], len(reply.stdout))


async def script_of(session: ClusterSession, job: JobStatus) -> str:
    """Return a job's script. Where that of a run's job has been cleaned, it is made again from the plan."""
    if not (run := session.run_of(job)):
        await session.connect()
        return await session.drive(session.scheduler.stored_script(job), slow=True)
    attempt = run.attempts[job.token]
    if attempt.origin:
        raise Refused(f"nothing was submitted for it, as it was {job.reason}")
    path = run.path(run.plan(attempt).script(attempt.token))
    if attempt.claim == attempt.token:  # otherwise its request is in a file of the whole plan
        with suppress(Inconclusive):
            return (await session.run(Command(f"cat {quote(path)}"), slow=True, quiet=True)).checked().text
    run_at_submission = PlannedRun(run.workdir, run.plans[: attempt.number])
    return await asyncio.to_thread(SCHEDULERS[run.plans[0].scheduler]().script, run_at_submission, attempt)
