"""Reading a job's log, in bounded pieces, and its script."""

import asyncio

from msgspec.structs import replace

from hpctui.model.job import JobStatus, State
from hpctui.model.results import LogPiece
from hpctui.model.run import PlannedRun, Stream
from hpctui.model.shell import Command, quote
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.tracking.session import ClusterSession


async def read_log(
    session: ClusterSession, job: JobStatus, stream: Stream, start: int | None, limit: int
) -> LogPiece | None:
    """Return at most `limit` bytes of a log from `start`, or else its last ones; None if it is not there yet."""
    path = session.log_path(job, stream)
    begin = f"$((size > {limit} ? size - {limit} : 0))" if start is None else start
    script = f"""file={quote(path)}{_any_host_fallback(session, job, stream)}
[[ -f $file ]] || exit 2
size=$(wc -c <"$file") || exit
start={begin} inode=($(ls -diL -- "$file"))
echo $start $size $inode
((start >= size)) || tail -c +$((start + 1)) <"$file" | head -c $((size - start < {limit} ? size - start : {limit}))"""
    reply = await session.run(Command(script, label=f"read {path}"), slow=True, quiet=True)
    if reply.code == 2:
        return await _peek(session, job, stream, start, limit)
    head, _, data = reply.checked().stdout.partition(b"\n")
    at, size, inode = head.decode().split()
    return LogPiece(int(at), data, int(size), inode)


def _any_host_fallback(session: ClusterSession, job: JobStatus, stream: Stream) -> str:
    """Return a shell line that looks for a missing log under any host name, or "" if that is not safe.

    The host name in a log's path may differ from the node's. A single match is accepted, if the path has the job's id.
    """
    parts = session.log_path(replace(job, hosts="\0"), stream).split("\0")
    if len(parts) == 1 or not any(id in part for part in parts for id in {job.id, job.raw_id} - {""}):
        return ""
    return f"\n[[ -f $file ]] || {{ set -- {'*'.join(map(quote, parts))}; (($# == 1)) && file=$1; }}"


async def _peek(
    session: ClusterSession, job: JobStatus, stream: Stream, start: int | None, limit: int
) -> LogPiece | None:
    """Return a piece of a running job's output from the scheduler, for a log that is not on disk yet."""
    running = job.state is State.RUNNING and session.known_scheduler
    command = session.scheduler.peek(session.with_slots(job), stream) if running else None
    if not command or (reply := await session.run(command, slow=True)).code:
        return None
    at = max(0, len(reply.stdout) - limit) if start is None else start
    return LogPiece(at, reply.stdout[at : at + limit], len(reply.stdout))


async def script_of(session: ClusterSession, job: JobStatus) -> str:
    """Return a job's script. For a run's job it is made again from the plan, so it can be shown after cleaning."""
    if not (run := session.run_of(job)):
        await session.connect()
        return await session.drive(session.scheduler.stored_script(job), slow=True)
    attempt = run.attempts[job.token]
    run_at_submission = PlannedRun(run.workdir, run.plans[: attempt.number])
    return await asyncio.to_thread(SCHEDULERS[run.plans[0].scheduler]().script, run_at_submission, attempt)
