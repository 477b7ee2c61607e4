"""What one workflow file means on every scheduler."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from hpctui.api.contract.trial import MARK, UNTIL_GO, Point, Trial, expect
from hpctui.model.job import State

POINTS: list[Point] = []
Steps = Callable[[Trial], Awaitable[None]]
_AWKWARD = ["a b", 'say "hi"', "it's", "$(Process)", "$HOME", "`id`", "*", "", "a\\b", "größe 計算", "%j", "a\nb"]
_AWKWARD_NAME = "fit (v2) 'x' \"y\" #1 %j [red]"
_AWKWARD_VALUE = "x\n#SBATCH --hold\n#$ -h\n$y"


def _point(jobs: dict[str, dict[str, Any]], needs: str = "") -> Callable[[Steps], None]:
    """Add a point with these jobs. It has the name of the function that checks it, whose docstring is its promise."""
    return lambda check: POINTS.append(Point(check.__name__.strip("_"), check.__doc__ or "", jobs, check, needs))


@_point(
    {
        "last": {"after": ["left", "right"], "run": "cat left.* right | sort > last"},
        "left": {"after": "first", "array": "1-3", "run": 'sed "s/$/ $HPCTUI_INDEX/" first > left.$HPCTUI_INDEX'},
        "right": {"after": "first", "run": 'sed "s/$/ right/" first > right'},
        "first": {"run": "sleep 1; echo first > first; echo to stdout; echo to stderr >&2"},
    }
)
async def _order(trial: Trial) -> None:
    """Jobs run in order, and have their ids, times and logs."""
    await trial.ends()
    expect("the result", await trial.sh("cat last"), "first 1\nfirst 2\nfirst 3\nfirst right\n")
    jobs = await trial.jobs()
    expect("the exit codes", {job.exit_code for job in jobs.values()}, {0})
    expect("the number of distinct ids", len({job.id for job in jobs.values()}), 6)
    first = jobs["first"]
    times = [first.submitted, first.started, first.ended, jobs["last"].started]
    expect("the times", times, sorted(filter(None, times)))
    expect("a job took time", first.started != first.ended, True)
    expect("the logs", [await first.logs(), await first.logs(stderr=True)], ["to stdout\n", "to stderr\n"])
    found = await trial.find(jobs["left[2]"].id or "")
    expect("what a task's id names", [(job.name, job.index) for job in found], [("left", 2)])


@_point(
    {
        "good": {},
        "mixed": {"array": "1-3", "run": f"{MARK}; test $HPCTUI_INDEX != 2"},
        "child": {"after": ["good", "mixed"]},
        "grandchild": {"after": "child"},
        "always": {"after_any": ["mixed", "child"]},
        "twin": {"array": "1-3", "after_each": "mixed"},
        "rescue": {"after_failed": "mixed"},
        "rescue_either": {"after_failed": ["good", "mixed"]},
        "unneeded": {"after_failed": "good"},
        "after_unneeded": {"after": "unneeded"},
        "rescue_unneeded": {"after_failed": "after_unneeded"},
        "both": {"after": "good", "after_any": "mixed"},
    }
)
async def _dependencies(trial: Trial) -> None:
    """Each of the four kinds of dependency lets just the right tasks run."""
    blocked = dict.fromkeys(["child", "grandchild", "twin[2]"], "blocked")
    skipped = dict.fromkeys(["unneeded", "after_unneeded", "rescue_unneeded"], "skipped")
    await trial.ends({"mixed[2]": "failed"} | blocked | skipped)
    ran = "always both good mixed1 mixed2 mixed3 rescue rescue_either twin1 twin3"
    expect("the tasks that ran", await trial.starts(), ran.split())


@_point({"quick": {}} | {f"child{number:02}": {"after": "quick"} for number in range(12)})
async def _quick_parent(trial: Trial) -> None:
    """Children run although their parent ends while they are being submitted."""
    await trial.ends()
    expect("the tasks that ran", await trial.starts(), [*(f"child{number:02}" for number in range(12)), "quick"])


@_point(
    {
        "three": {"run": "exit 3"},
        "again": {"run": f"{MARK}; exit 99"},
        "error": {"run": "exit 100"},
        "high": {"run": "exit 200"},
        "killed": {"command": ["sh", "-c", "kill -9 $$"]},
        "first_line": {"run": "false\ntouch went-on"},
        "pipe": {"run": "false | cat"},
        "syntax": {"run": "if then"},
        "own_trap": {"run": "trap 'touch trapped' EXIT\nexit 4"},
        "exec": {"run": "exec true"},
    }
)
async def _exit_codes(trial: Trial) -> None:
    """Every exit code is reported as it is, and only 0 is done."""
    codes = {"three": 3, "again": 99, "error": 100, "high": 200, "killed": 137, "first_line": 1, "pipe": 1, "syntax": 2}
    await trial.ends(dict.fromkeys([*codes, "own_trap"], "failed"))
    found = {name: job.exit_code for name, job in (await trial.jobs()).items()}
    expect("the exit codes", found, codes | {"own_trap": 4, "exec": 0})
    expect("the files", await trial.files() & {"went-on", "trapped"}, {"trapped"})
    expect("the starts", await trial.starts(), ["again"])


@_point(
    {
        _AWKWARD_NAME: {
            "command": ["sh", "-c", 'printf "%s\\0" "$VALUE" "$@" > got; echo logged', "sh", *_AWKWARD],
            "args": {"seed": "$HPCTUI_INDEX", "label": "run one", "fast": True, "slow": False},
            "env": {"VALUE": _AWKWARD_VALUE},
            "array": "7",
            "cwd": "fit(v2) x",
            "logs": "my logs",
        }
    }
)
async def _text(trial: Trial) -> None:
    """Awkward names, arguments and variables arrive byte for byte."""
    await trial.ends()
    got = (await trial.sh("cat 'fit(v2) x/got'")).split("\0")[:-1]
    expect("the arguments", got, [_AWKWARD_VALUE, *_AWKWARD, "--fast", "--label", "run one", "--seed", "7"])
    expect("the log", await trial.run.logs(f"{_AWKWARD_NAME}[7]"), "logged\n")


@_point(
    {
        "gaps": {"array": "0-1,20-30:5%2", "run": f"{MARK} >&2; echo $HPCTUI_INDEX"},
        "big": {"array": "5000000-5000001", "run": f"{MARK} >&2; echo $HPCTUI_INDEX"},
        "reps": {"replicates": 2, "run": f"NAME=${{PWD##*/}}-; cd ..; {MARK}"},
        "sweep": {"sweep": {"rate": ["01", "3e10"], "tag": ["a b"]}, "run": f'NAME="$rate $tag-"; {MARK}'},
        "each": {"each": [f"NAME=one; {MARK}", f"NAME=two; {MARK} # why not"]},
        "quiet": {"logs": "none", "run": "echo lost"},
    }
)
async def _arrays(trial: Trial) -> None:
    """Each task of every form of array runs once, with its own index and log."""
    await trial.ends()
    ran = ["01 a b-1", "3e10 a b-2", "big5000000", "big5000001", "gaps0", "gaps1", "gaps20", "gaps25", "gaps30"]
    expect("the tasks that ran", await trial.starts(), [*ran, "one1", "rep1-1", "rep2-2", "two2"])
    expect("the logs", [await trial.run.logs(task) for task in ("gaps[25]", "big[5000001]")], ["25\n", "5000001\n"])
    expect("the log of a job that keeps none", (await trial.jobs())["quiet"].stdout, None)


@_point(
    {
        "early": {},
        "long": {"after": "early", "run": "echo partial; touch begun; sleep 600"},
        "next": {"after": "long"},
        "finally": {"after_any": "long"},
    }
)
async def _cancel(trial: Trial) -> None:
    """Cancelling a run stops its live jobs, starts no other, and removes nothing."""
    await trial.reaches({"long": "running"})
    await trial.sh("until [[ $(ls) == *begun* ]]; do sleep 0.1; done")
    await trial.run.cancel()
    await trial.ends(dict.fromkeys(["long", "next", "finally"], "cancelled"))
    expect("the tasks that ran", await trial.starts(), ["early"])
    expect("the log", await trial.run.logs("long"), "partial\n")


@_point({"many": {"array": "1-3", "run": UNTIL_GO}, "child": {"after": "many"}})
async def _cancel_task(trial: Trial) -> None:
    """Cancelling one task leaves its siblings, and blocks its children."""
    await trial.reaches({"many[2]": "running"})
    await (await trial.run.select("many[2]")).cancel()
    await trial.reaches({"many[2]": "cancelled"})
    await trial.go()
    await trial.ends({"many[2]": "cancelled", "child": "blocked"})


@_point(
    {
        "held": {"hold": True},
        "blocked": {"after": "held"},
        "after_blocked": {"after_any": "blocked"},
        "running": {"run": f"{UNTIL_GO}; {MARK}"},
        "waiting": {"after": "running"},
        "after_waiting": {"after_any": "waiting"},
    },
    needs="hold",
)
async def _cancel_waiting(trial: Trial) -> None:
    """An `after_any` job runs although its parent was cancelled, or blocked, before it could start."""
    await trial.reaches({"held": "held", "running": "running"})
    for name in ("held", "waiting"):
        await (await trial.run.select(name)).cancel()
    await trial.go()
    await trial.ends({"held": "cancelled", "blocked": "blocked", "waiting": "cancelled"})
    expect("the tasks that ran", await trial.starts(), ["after_blocked", "after_waiting", "running"])


@_point({"one": {"hold": True}}, needs="hold")
async def _hold(trial: Trial) -> None:
    """A job that goes in held runs only once it is released."""
    await trial.reaches({"one": "held"})
    await asyncio.sleep(3)  # in which a free cluster would start it
    expect("while it is held", (await trial.states(), await trial.starts()), ({"one": "held"}, []))
    await trial.run.release()
    await trial.ends()
    expect("the tasks that ran", await trial.starts(), ["one"])


@_point({"first": {"run": UNTIL_GO}, "second": {"after": "first"}}, needs="hold")
async def _hold_pending(trial: Trial) -> None:
    """A job that is held while it waits for another stays so when that has ended."""
    await trial.reaches({"first": "running", "second": "pending"})
    second = await trial.run.select("second")
    await second.hold()
    await trial.reaches({"second": "held"})
    await trial.go()
    await trial.reaches({"first": "done", "second": "held"})
    await second.release()
    await trial.ends()
    expect("the tasks that ran", await trial.starts(), ["second"])


@_point(
    {
        "first": {},
        "many": {"after": "first", "array": "1-4", "run": f"{MARK}; [[ $(ls) == *go.now* || $HPCTUI_INDEX == [13] ]]"},
        "twin": {"after_each": "many", "array": "1-4"},
        "last": {"after": "twin"},
    }
)
async def _rerun(trial: Trial) -> None:
    """A rerun repeats only what failed and what follows, and keeps the earlier logs."""
    blocked = dict.fromkeys(["twin[2]", "twin[4]", "last"], "blocked")
    await trial.ends({"many[2]": "failed", "many[4]": "failed"} | blocked)
    await trial.starts()
    await trial.go()
    await trial.run.rerun()
    await trial.ends()
    expect("the tasks that ran again", await trial.starts(), ["last", "many2", "many4", "twin2", "twin4"])
    logs = {await trial.run.logs("many[2]", attempt=number) for number in (1, 2)}
    expect("the number of distinct logs of two tries", len(logs - {""}), 2)


@_point(
    {
        "flaky": {"array": "1-2", "retry": 1, "run": f"{MARK}; (($(ls | grep -c flaky$HPCTUI_INDEX) == HPCTUI_INDEX))"},
        "child": {"after": "flaky"},
        "rescue": {"after_failed": "flaky"},
    }
)
async def _retry(trial: Trial) -> None:
    """Only the failed task gets another try, and its children wait for that."""
    await trial.ends({"rescue": "skipped"})
    expect("the starts", await trial.starts(), ["child", "flaky1", "flaky2", "flaky2"])
    expect("its tries", [each["state"] for each in (await trial.jobs())["flaky[2]"].attempts], ["failed", "done"])


@_point({"a": {"array": "1-2", "run": "echo > result.out"}})
async def _clean(trial: Trial) -> None:
    """Cleaning removes the chosen kinds of file, and never a result."""
    await trial.ends()
    logs = f"hpctui-runs/{trial.run.id}/logs"
    await trial.sh(f"touch {logs}/mine.out")
    before = await trial.files()
    await trial.run.clean(stdout=True)
    expect("the removed files", before - await trial.files(), {f"{logs}/a.1.out", f"{logs}/a.2.out"})
    await trial.run.clean()
    left = {path for path in await trial.files() if "/logs/" in path or "/scripts/" in path}
    expect("the logs and scripts that are left", left, {f"{logs}/mine.out"})
    expect("the states", await trial.states(), {"a[1]": "done", "a[2]": "done"})
    await trial.run.clean(forget=True)
    expect("the files that are left", await trial.files(), {"result.out", f"{logs}/mine.out"})


@_point({"good": {}, "bad": {"run": "exit 3"}}, needs="history")
async def _history(trial: Trial) -> None:
    """The scheduler's own record of an ended job agrees with the job's."""
    await trial.ends({"bad": "failed"})
    rows, scheduler = trial.session.snapshot.runs[trial.run.id].rows, trial.session.scheduler
    wanted = {(job.id, job.state, job.exit_code) for job in rows}
    for pause in (0, 1, 2, 4, 8, 15, 30):  # accounting may be written late
        await asyncio.sleep(pause)
        past = await trial.session.drive(scheduler.history([job.id for job in rows]))
        past += (await trial.session.drive(scheduler.queue())).jobs
        if wanted <= (found := {(job.id, job.state, job.exit_code) for job in past}):
            break
    expect("ids, states and exit codes", {each for each in found if each[0] in {job.id for job in rows}}, wanted)


@_point({"a": {"run": UNTIL_GO}}, needs="nodes")
async def _nodes(trial: Trial) -> None:
    """The nodes are listed, and a running job takes room on one."""
    await trial.reaches({"a": State.RUNNING})
    for pause in (0, 1, 2, 4, 8, 15, 30):  # nodes report now and then
        await asyncio.sleep(pause)
        if busy := any(0 <= node.free_cpus < node.cpus for node in await trial.monitor.nodes()):
            break
    await trial.go()
    await trial.ends()
    expect("some node has a CPU in use", busy, True)
