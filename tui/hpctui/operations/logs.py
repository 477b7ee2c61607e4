"""Reading a job's log, in bounded pieces, and its script."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.job import Job, State
from hpctui.model.run import Run, Stream
from hpctui.model.shell import Command, quote
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.tracking.session import Connection


class Piece(Struct, frozen=True):
    start: int
    data: bytes
    size: int
    """Of the whole file."""
    inode: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.data)


async def read_log(connection: Connection, job: Job, stream: Stream, start: int | None, limit: int) -> Piece | None:
    """At most `limit` bytes from `start`, or else the last ones. None if there is no such file yet."""
    path = connection.log_path(job, stream)
    begin = f"$((size > {limit} ? size - {limit} : 0))" if start is None else start
    script = f"""file={quote(path)}{_other_host(connection, job, stream)}
[[ -f $file ]] || exit 2
size=$(wc -c <"$file") || exit
start={begin} inode=($(ls -diL -- "$file"))
echo $start $size $inode
((start >= size)) || tail -c +$((start + 1)) <"$file" | head -c $((size - start < {limit} ? size - start : {limit}))"""
    reply = await connection.run(Command(script, label=f"read {path}"), slow=True, quiet=True)
    if reply.code == 2:
        return await _peek(connection, job, stream, start, limit)
    head, _, data = reply.checked().stdout.partition(b"\n")
    at, size, inode = head.decode().split()
    return Piece(int(at), data, int(size), inode)


def _other_host(connection: Connection, job: Job, stream: Stream) -> str:
    """A host's name in a log's path may not be the node's. Then one other file that has the job's id will do."""
    parts = connection.log_path(replace(job, hosts="\0"), stream).split("\0")
    if len(parts) == 1 or not any(id in part for part in parts for id in {job.id, job.raw_id} - {""}):
        return ""
    return f"\n[[ -f $file ]] || {{ set -- {'*'.join(map(quote, parts))}; (($# == 1)) && file=$1; }}"


async def _peek(connection: Connection, job: Job, stream: Stream, start: int | None, limit: int) -> Piece | None:
    running = job.state is State.RUNNING and connection.known_scheduler
    command = connection.scheduler.peek(connection.native(job), stream) if running else None
    if not command or (reply := await connection.run(command, slow=True)).code:
        return None
    at = max(0, len(reply.stdout) - limit) if start is None else start
    return Piece(at, reply.stdout[at : at + limit], len(reply.stdout))


async def script_of(connection: Connection, job: Job) -> str:
    """Ours follows from the plan, so it can be shown after it has been cleaned away."""
    if not (run := connection.run_of(job)):
        await connection.connect()
        return await connection.drive(connection.scheduler.kept_script(job), slow=True)
    attempt = run.attempts[job.token]
    then = Run(run.workdir, run.plans[: attempt.number])
    return await asyncio.to_thread(SCHEDULERS[run.plans[0].scheduler]().script, then, attempt)
