"""The local scheduler's program: `submit`, `queue`, `live`, `inside`, `cancel`, `hold`, `release`, and its daemon.

It is run by its path and needs only the standard library. The daemon starts on demand and leaves when nothing can run.
It only waits for parents to end; each job's gate checks how they ended.
"""

import fcntl
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

STATE_HOME = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
QUEUE_FOLDER = STATE_HOME / "hpctui" / "local" / socket.gethostname()  # a home folder may be shared between machines
CPUS = int(os.environ.get("HPCTUI_LOCAL_CPUS") or os.cpu_count() or 1)
KILL_DELAY = 5
"""Seconds between SIGTERM and SIGKILL."""
KEEP_ENDED_SECONDS = 600
"""Seconds for which an ended job stays in the queue."""
LIVE_STATES_SQL = "('pending', 'held', 'running')"
SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, submitted, request, environment);
CREATE TABLE IF NOT EXISTS tasks (
    job, slot, state, started, ended, code, pid, stopped, why, PRIMARY KEY (job, slot)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_state ON tasks (state, job, slot);
"""


def submit(db: sqlite3.Connection, script: str, *parents: str) -> None:
    """Queue the script as a job, and print its id. Each parent is `any:ID` or `each:ID`."""
    request: dict[str, Any] = {"script": script, "workdir": str(Path.cwd()), "after": [p.split(":") for p in parents]}
    for line in Path(script).read_text("utf-8").split("\n\n")[0].split("\n"):
        if line.startswith("#LOCAL "):
            _, key, value = line.split(" ", 2)
            request[key] = json.loads(value)
    row = (int(time.time()), json.dumps(request), json.dumps(dict(os.environ)))
    job = db.execute("INSERT INTO jobs VALUES (NULL, ?, ?, ?)", row).lastrowid
    slots = (slot for low, high in request.get("array", [(0, 0)]) for slot in range(low, high + 1))
    state = "held" if request.get("hold") else "pending"
    db.executemany("INSERT INTO tasks (job, slot, state) VALUES (?, ?, ?)", ((job, slot, state) for slot in slots))
    print(f"Submitted local job {job}")


def queue(db: sqlite3.Connection) -> None:
    """Print the jobs as JSON, with one row for each group of tasks in the same state."""
    rows = db.execute(
        "SELECT id, submitted, request, group_concat(slot), state, started, ended, code, why"
        " FROM jobs JOIN tasks ON job = id WHERE state != 'lost' GROUP BY id, state, started, ended, code, why"
    )
    json.dump([(id, submitted, json.loads(request), *rest) for id, submitted, request, *rest in rows], sys.stdout)


def live(db: sqlite3.Connection) -> None:
    """Print the id, the number of live tasks and the name of each job that has some."""
    query = (
        f"SELECT id, count(*), request FROM jobs JOIN tasks ON job = id WHERE state IN {LIVE_STATES_SQL} GROUP BY id"
    )
    for job, count, request in db.execute(query):
        print(job, count, json.loads(request)["name"])


def control(db: sqlite3.Connection, action: str) -> None:
    """Cancel, hold or release the tasks that stdin lists as [job, first slot, last slot] triples."""
    now = int(time.time())
    changes = {
        "hold": [("state = 'held'", "('pending')")],
        "release": [("state = 'pending'", "('held')")],
        "cancel": [
            (f"state = 'cancelled', ended = {now}", "('pending', 'held')"),
            ("why = 'cancelled'", "('running')"),
        ],
    }
    spans = json.load(sys.stdin)
    for change, states in changes[action]:
        db.executemany(f"UPDATE tasks SET {change} WHERE job = ? AND slot BETWEEN ? AND ? AND state IN {states}", spans)


class Daemon:
    """The background process that starts pending tasks and watches running ones."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.children: dict[tuple[int, int], subprocess.Popen[bytes]] = {}

    def step(self) -> bool:
        """Record ended tasks, start those that can run, and return whether anything is running."""
        free = CPUS - self.reap()
        waiting = "SELECT id, request FROM jobs WHERE EXISTS (SELECT 1 FROM tasks WHERE state = 'pending' AND job = id)"
        requests = [(job, json.loads(request)) for job, request in self.db.execute(waiting)] if free > 0 else []
        for job, request in sorted(requests, key=lambda pair: -pair[1].get("priority", 0)):
            for slot in self.ready(job, request, max(0, free) // max(1, cpus_needed(request))):
                self.start(job, slot, request)
                free -= cpus_needed(request)
        return bool(self.db.execute("SELECT 1 FROM tasks WHERE state = 'running'").fetchone())

    def reap(self) -> int:
        """Record ended tasks, enforce time limits, and return the number of CPUs in use."""
        now, used = int(time.time()), 0
        running = "SELECT job, slot, started, pid, stopped, why, request FROM tasks JOIN jobs ON job = id"
        for job, slot, started, pid, stopped, why, text in self.db.execute(
            f"{running} WHERE state = 'running'"
        ).fetchall():
            request, child = json.loads(text), self.children.get((job, slot))
            if child and (code := child.poll()) is not None:
                signal_group(pid, signal.SIGKILL)  # whatever the job left running
                del self.children[job, slot]
                state = "done" if code == 0 else "cancelled" if why == "cancelled" else "failed"
                if (asked := again_file(job, slot)).exists() and not why:
                    self.update(job, slot, state="pending", started=None, pid=None)
                else:
                    self.update(job, slot, state=state, ended=now, code=128 - code if code < 0 else code)
                asked.unlink(missing_ok=True)
            elif not child and (lock := take_lock(f"{job}.{slot}")):  # started by a daemon that died
                lock.close()
                self.update(job, slot, state="lost", ended=now)
            else:
                used += cpus_needed(request)
                if not why and now - started > request.get("time", float("inf")):
                    self.update(job, slot, why="time")
                elif why and not stopped:
                    signal_group(pid, signal.SIGTERM)
                    self.update(job, slot, stopped=now)
                elif stopped and now - stopped > KILL_DELAY:
                    signal_group(pid, signal.SIGKILL)
                continue
            (QUEUE_FOLDER / f"{job}.{slot}.lock").unlink(missing_ok=True)
        return used

    def ready(self, job: int, request: dict[str, Any], room: int) -> list[int]:
        """Return up to `room` of the job's pending slots that its parents and its throttle allow to start."""
        query = "SELECT slot FROM tasks AS own WHERE state = 'pending' AND job = ?"
        for kind, parent in request["after"]:
            live = f"SELECT 1 FROM tasks WHERE job = {int(parent)} AND state IN {LIVE_STATES_SQL}"
            if kind == "each":
                query += f" AND NOT EXISTS ({live} AND slot = own.slot)"
            elif self.db.execute(live).fetchone():
                return []
        if "throttle" in request:
            running = self.db.execute("SELECT count(*) FROM tasks WHERE state = 'running' AND job = ?", [job])
            room = min(room, request["throttle"] - running.fetchone()[0])
        return [slot for (slot,) in self.db.execute(f"{query} ORDER BY slot LIMIT ?", [job, max(0, room)])]

    def start(self, job: int, slot: int, request: dict[str, Any]) -> None:
        """Start one task in a session of its own."""
        now, workdir = int(time.time()), Path(request["workdir"])
        environment = task_environment(self.db, job, slot)
        out, err = (workdir / str(slot).join(request[stream]) for stream in ("stdout", "stderr"))
        # Saved first: if we die now, the task is lost, but it never runs twice.
        self.update(job, slot, state="running", started=now)
        self.db.execute("COMMIT")
        self.db.execute("BEGIN IMMEDIATE")
        try:
            with (
                out.open("ab") as stdout,
                err.open("ab") as stderr,
                (QUEUE_FOLDER / f"{job}.{slot}.lock").open("w") as lock,
            ):
                fcntl.flock(lock, fcntl.LOCK_EX)  # held for as long as the task lives
                child = subprocess.Popen(
                    ["bash", request["script"]], cwd=workdir, env=environment, stdin=subprocess.DEVNULL,
                    stdout=stdout, stderr=stderr, pass_fds=[lock.fileno()], start_new_session=True,
                )  # fmt: skip
        except OSError as error:
            self.update(job, slot, state="failed", ended=now, why=str(error))
        else:
            self.children[job, slot] = child
            self.update(job, slot, pid=child.pid)

    def update(self, job: int, slot: int, **values: object) -> None:
        """Set columns in one task's row."""
        columns = ", ".join(f"{column} = ?" for column in values)
        self.db.execute(f"UPDATE tasks SET {columns} WHERE job = ? AND slot = ?", [*values.values(), job, slot])


def task_environment(db: sqlite3.Connection, job: int, slot: int) -> dict[str, str]:
    """Return the environment in which a task starts."""
    request, saved = map(json.loads, db.execute("SELECT request, environment FROM jobs WHERE id = ?", [job]).fetchone())
    own = {"JOB_ID": job, "TASK_ID": slot, "WORKDIR": request["workdir"], "AGAIN": again_file(job, slot)}
    return {**saved, **{f"LOCAL_{name}": str(value) for name, value in own.items()}}


def inside(db: sqlite3.Connection, job: int, slot: int, script: str) -> int:
    """Run a bash script as a running task was started, hang up on it when that ends, and return its exit code."""
    query = "SELECT pid FROM tasks WHERE job = ? AND slot = ? AND state = 'running'"
    if not (started := db.execute(query, [job, slot]).fetchall()):
        sys.exit(f"job {job} is not running")
    environment = task_environment(db, job, slot) | {"TERM": os.environ.get("TERM", "dumb")}
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)  # these keys are for the script
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, the script would be deaf to it
    with subprocess.Popen(["bash", "-c", script], cwd=environment["LOCAL_WORKDIR"], env=environment) as child:
        while db.execute(query, [job, slot]).fetchall() == started and child.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
        child.send_signal(signal.SIGHUP)
    return 128 - child.returncode if child.returncode < 0 else child.returncode


def again_file(job: int, slot: int) -> Path:
    """Return the file that a task makes to be queued again once it has exited."""
    return QUEUE_FOLDER / f"{job}.{slot}.again"


def cpus_needed(request: dict[str, Any]) -> int:
    """Return the CPUs that one task takes, which is at most all of the machine's."""
    return min(CPUS, int(request.get("cpus", 1)))


def signal_group(pid: int | None, number: int) -> None:
    """Send a signal to a task's process group, if that still exists."""
    with suppress(ProcessLookupError, PermissionError):
        if pid:
            os.killpg(pid, number)


def take_lock(name: str) -> IO[str] | None:
    """Take the named file lock, or return None if another process holds it."""
    lock = (QUEUE_FOLDER / f"{name}.lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def serve(db: sqlite3.Connection, lock: int) -> None:
    """Run the daemon until no task is running, then release the `lock` descriptor."""
    daemon, busy = Daemon(db), True
    while busy:
        db.execute("BEGIN IMMEDIATE")
        if not (busy := daemon.step()):
            os.close(lock)  # before the commit, so that the next change finds no daemon and starts one
        db.execute("COMMIT")
        time.sleep(0.1)


def ensure_daemon(db: sqlite3.Connection) -> None:
    """Start the daemon if there is work and none is running."""
    has_work = db.execute("SELECT 1 FROM tasks WHERE state IN ('pending', 'running')").fetchone()
    if has_work and (lock := take_lock("daemon")):
        subprocess.Popen(
            [sys.executable, "-I", __file__, "serve", str(lock.fileno())], cwd="/", pass_fds=[lock.fileno()],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=(QUEUE_FOLDER / "daemon.log").open("a"),
            start_new_session=True,
        )  # fmt: skip


def main(command: str, *arguments: str) -> None:
    """Run one command. All but `serve` and `inside` first delete jobs that ended long ago."""
    QUEUE_FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)  # it holds each job's environment
    db = sqlite3.connect(QUEUE_FOLDER / "queue.db", timeout=30, isolation_level=None)
    db.executescript(SCHEMA)
    if command == "serve":
        return serve(db, int(arguments[0]))
    if command == "inside":
        sys.exit(inside(db, int(arguments[0]), int(arguments[1]), arguments[2]))
    db.execute("BEGIN IMMEDIATE")
    old = f"SELECT job FROM tasks GROUP BY job HAVING max(coalesce(ended, 1e18)) < {time.time() - KEEP_ENDED_SECONDS}"
    db.execute(f"DELETE FROM jobs WHERE id IN ({old})")
    db.execute("DELETE FROM tasks WHERE job NOT IN (SELECT id FROM jobs)")
    if command == "submit":
        submit(db, *arguments)
    elif command == "queue":
        queue(db)
    elif command == "live":
        live(db)
    else:
        control(db, command)
    db.execute("COMMIT")
    return ensure_daemon(db)


if __name__ == "__main__":
    main(*sys.argv[1:])
