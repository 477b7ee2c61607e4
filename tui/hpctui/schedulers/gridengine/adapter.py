"""The Grid Engine adapter: the commands that list and control jobs."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.schedulers.gridengine import accounting, listing
from hpctui.schedulers.gridengine.amounts import mebibytes, seconds
from hpctui.schedulers.gridengine.listing import Details
from hpctui.schedulers.gridengine.submission import NO_ANSWER, GridEngineSubmission
from hpctui.schedulers.kit import (
    Cause,
    Ceiling,
    CeilingRule,
    Command,
    ComputeNode,
    ControlAction,
    Exchange,
    Inconclusive,
    IndexSet,
    JobSpec,
    JobStatus,
    Listing,
    Refused,
    State,
    Stream,
    batches,
    quote,
    words,
)

_ME = '"$(id -un)"'
_ACTIONS = {"cancel": "qdel", "hold": "qhold", "release": "qrls"}
_IDS_AT_ONCE = 500


def _command(script: str, timeout: float = 60) -> Command:
    return Command(f"export TZ=UTC0 LC_ALL=C SGE_SINGLE_LINE=1\n{script}", timeout, label=script[:200])


class GridEngine(GridEngineSubmission):
    """The adapter for Grid Engine and its descendants."""

    probe = "command -v qconf && command -v qsub"  # PBS has a qsub too
    environment_in_replies = r"(?s:<JB_env_list>.*?</JB_env_list>)|(?ms:^env_list:.*?(?=^[a-z_ ]+: |\Z))"
    stderr_causes = dict.fromkeys(
        ("Cannot allocate memory", "cannot allocate", "MemoryError", "bad_alloc"), Cause.MEMORY
    )

    def __init__(self) -> None:
        self._details: dict[tuple[str, str], Details] = {}
        """Those of the user's live jobs, by id and name."""

    # What the cluster allows

    def array_limit(self) -> Exchange[int | None]:
        found = re.findall(r"(?m)^max_aj_tasks +([1-9][0-9]*)", (yield _command("qconf -sconf")).text)
        return int(found[0]) if found else None

    def _queue_limits(self) -> Exchange[dict[str, Ceiling]]:
        """Each queue's limits, and under "" the widest. Memory is for one slot."""
        reply = yield _command('qconf -sq "$(qconf -sql | paste -s -d , -)"')
        limits = {}
        for block in re.split(r"(?m)^(?=qname )", reply.text)[1:]:
            values = dict(re.findall(r"(?m)^(\w+) +(\S+)$", block))
            time, memory = seconds(values.get("h_rt", "")), mebibytes(values.get("h_vmem", ""))
            limits[values.get("qname", "")] = Ceiling(time or 0, memory or 0)
        times, sizes = [each.time for each in limits.values()], [each.memory for each in limits.values()]
        longest, largest = (max(each) if each and all(each) else 0 for each in (times, sizes))
        return limits | {"": Ceiling(longest, largest)}

    def longest_times(self) -> Exchange[dict[str, int]]:
        return {queue: limit.time for queue, limit in (yield from self._queue_limits()).items() if limit.time}

    def ceilings(self) -> Exchange[list[CeilingRule]]:
        return [CeilingRule(limit, queues=(queue,)) for queue, limit in (yield from self._queue_limits()).items()]

    def controller_name(self) -> Exchange[str]:
        return (yield Command('echo "$SGE_CLUSTER_NAME"')).text.strip()

    def choices(self) -> Exchange[dict[str, list[str]]]:
        queues, projects = (yield _command("qconf -sql")).checked(), (yield _command("qconf -sprjl"))
        return {"queue": queues.text.split()} | ({} if projects.code else {"account": projects.text.split()})

    # Watching jobs

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        whose = "'*'" if everyone else _ME
        reply = yield _command(f'echo "user $(id -un)"; qstat -xml -r -s a -u {whose}')
        found, me = listing.jobs(reply), re.findall(r"(?m)^user (\S+)$", reply.text)
        jobs = yield from self._with_holds(found.jobs, whose)
        own = {(job.id, job.name) for job in jobs if not everyone or job.user in me}
        fresh = yield from self._ask_details(sorted({id for id, _ in own - self._details.keys()}))
        self._details = {key: each for key in own if (each := self._details.get(key) or fresh.get(key[0]))}
        rows = [job for job in jobs if (job.id, job.name) not in own]
        # One of the user's that has no details has ended meanwhile.
        rows += (listing.with_details(job, each) for job in jobs if (each := self._details.get((job.id, job.name))))
        return Listing(rows, found.unreadable)

    def _with_holds(self, jobs: list[JobStatus], whose: str) -> Exchange[list[JobStatus]]:
        """The rows, with those that are held told apart from those that wait for other jobs."""
        if not any(job.reason == listing.OTHER_HOLD for job in jobs):
            return jobs
        by_user: dict[str, IndexSet] = defaultdict(IndexSet)
        for job in listing.jobs((yield _command(f"qstat -xml -s hu -u {whose}"))).jobs:
            by_user[job.id] |= job.indices
        return [
            row
            for job in jobs
            for row in (listing.with_holds(job, by_user[job.id]) if job.reason == listing.OTHER_HOLD else [job])
        ]

    def _ask_details(self, ids: Sequence[str]) -> Exchange[dict[str, Details]]:
        found: dict[str, Details] = {}
        for batch in batches(ids, _IDS_AT_ONCE):
            found |= listing.details((yield _command(f"qstat -xml -j {quote(','.join(batch))}")))
        paths = {path for each in found.values() for path in (each.stdout, each.stderr) if path}
        if not (doubtful := sorted(path for path in paths if not path.endswith(("/", ".report")))):
            return found
        test = 'while IFS= read -r -d "" path; do [[ -d $path ]] && printf "%s\\0" "$path"; done'
        reply = yield Command(test, stdin="\0".join([*doubtful, ""]).encode(), label="see which logs go in folders")
        folders = {path: f"{path}/" for path in reply.text.split("\0") if path in paths}
        return {
            id: replace(
                each, stdout=folders.get(each.stdout, each.stdout), stderr=folders.get(each.stderr, each.stderr)
            )
            for id, each in found.items()
        }

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs. qacct reads its whole file for each question, so it gets just one."""
        wanted = {id for id in ids if id.isdecimal()}
        if not wanted:
            return []
        script = f"qacct -j {min(wanted)}"
        if len(wanted) > 1:
            keep = '/^==/ { text = ""; keep = 0 } $1 == "jobnumber" && index(ids, " " $2 " ") { keep = 1 }'
            keep += ' { text = text $0 "\\n" } keep { printf "%s", text; text = "" }'
            script = f"set -o pipefail; qacct -o {_ME} -j | awk -v ids=' {' '.join(sorted(wanted))} ' {quote(keep)}"
        return [job for job in accounting.jobs((yield _command(script, 120))) if job.id in wanted]

    def known_tasks(self, id: str) -> Exchange[list[JobStatus]]:
        """List all tasks of a live array, or else the job's tasks among the last that ended, if those are kept.

        By default, qacct gets an end up to 15 seconds after it has left the queue.
        """
        if array := listing.whole_array((yield _command(f"qstat -xml -j {quote(id)}"))):
            return array
        ended = yield _command(f"qstat -xml -r -s z -u {_ME}")
        return [] if ended.code else [job for job in listing.jobs(ended).jobs if job.id == id]

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        return accounting.jobs((yield _command(f"qacct -o {_ME} -E -d {days} -j", 120)))

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        """Add what `qstat -j` says of an error."""
        if job.cause is not Cause.FAULT:
            return job
        said = re.findall(r"(?m)^error reason.*?\]: *(.*)", (yield _command(f"qstat -j {quote(job.id)}")).text)
        return replace(job, reason=f"{said[0]}; mend that, and release it") if said else job

    def why_pending(self, job: JobStatus) -> Exchange[dict[str, str]]:
        said = (yield _command(f"qstat -j {quote(job.id)}")).text.partition("\nscheduling info:")[2]
        lines = [line.strip() for line in said.splitlines() if line.strip() and "turned off" not in line]
        return {"scheduler": "; ".join(lines[:3])} if lines else {}

    def nodes(self) -> Exchange[list[ComputeNode]]:
        return listing.nodes((yield _command("qhost -xml -q")))

    def address(self, job: JobStatus) -> str:
        return f"{job.id}.{job.tasks}" if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        found = re.fullmatch(r"([0-9]+)(?:\.([0-9]+))?", text)
        return (found[1], int(found[2]) if found[2] else None) if found else None

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        return listing.log_path(job, stream)

    # Acting on jobs

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        errors = [job for job in jobs if action == "release" and job.cause is Cause.FAULT]
        objections: dict[str, str] = {}
        failure = ""
        for program, chosen in ((_ACTIONS[action], jobs), ("qmod -cj", errors)):
            tasks = [each for job in chosen for each in _task_arguments(job)]
            for batch in batches(tasks, _IDS_AT_ONCE):
                reply = yield _command(f"{program} {words(batch)} 2>&1")
                if re.search(NO_ANSWER, reply.text):
                    raise Inconclusive(reply.error_message)
                failure = reply.error_message if reply.code and program == _ACTIONS[action] else failure
                # qmod's exit code is 1 although it worked, and the others' says nothing of any one job.
                for line in re.findall(r"(?m)^.*(?:denied|does not exist|privileges|not allowed).*", reply.text):
                    objections |= dict.fromkeys(re.findall("[0-9]+", line)[:1], line)
        return [objections.get(job.id, "" if objections else failure) for job in jobs]

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        """Change a pending job. `qalter -l` replaces all of its requests, so the others are sent again."""
        waiting = (each for each in (yield from self.find(job.id)) if each.state in (State.PENDING, State.HELD))
        if any(each.indices - job.indices for each in waiting):
            raise Refused("only all the waiting tasks of an array can be changed together")
        said = (yield _command(f"qstat -j {quote(job.id)}")).checked().text
        listed = "".join(re.findall(r"(?m)^hard resource_list: *(.*)", said))
        requests = {part.partition("=")[0]: part for part in listed.split(",") if part}
        if changes.time:
            requests["h_rt"] = f"h_rt={changes.time:d}"
        if changes.memory:
            name = next((name for name in listing.MEMORY_RESOURCES if name in requests), "h_vmem")
            slots_on_a_node = math.ceil((job.cpus or 1) / (changes.nodes or 1))
            requests[name] = f"{name}={math.ceil(changes.memory / slots_on_a_node)}M"
        flags = ["-l", ",".join(requests.values())] * bool(requests) + (["-q", changes.queue] if changes.queue else [])
        if (reply := (yield _command(f"qalter {words([*flags, job.id])}"))).code:
            raise Refused(reply.error_message)


def _task_arguments(job: JobStatus) -> list[str]:
    return [f"{job.id}.{low}-{high}:1" for low, high in job.tasks.ranges] if job.tasks else [job.id]
