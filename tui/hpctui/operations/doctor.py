"""Checks each step from the settings to the workdir, and says how to mend what fails."""

from collections.abc import AsyncIterator, Awaitable, Callable

from hpctui.model.errors import Error, LoginFailed, Refused
from hpctui.model.job import LIVE, count_in_words
from hpctui.model.results import Check
from hpctui.model.shell import Command, quote_path
from hpctui.tracking.session import ClusterSession


async def run_checks(session: ClusterSession) -> AsyncIterator[Check]:
    """Yield a check of the login, the scheduler, the queue, the workdir, tar and the history.

    A failed login or scheduler ends the checks, as the others need both. Nothing is submitted or left behind.
    """
    host = session.settings.host
    ssh = f"ssh -F {session.settings.ssh_config} {host}" if session.settings.ssh_config else f"ssh {host}"
    steps: list[tuple[str, Callable[[ClusterSession], Awaitable[str]], str]] = [
        (
            "login",
            _check_login,
            f"make `{ssh}` work, and check `setup`" if host else "check `setup` and your bash profile",
        ),
        ("scheduler", _check_scheduler, "set `scheduler`, or load it with `setup`"),
        (
            "queue",
            _check_queue,
            "if the command is not found, add `setup: [module load ...]`; else the scheduler may be down",
        ),
        ("workdir", _check_workdir, "set `workdir` to a folder that you can write and that the compute nodes see"),
        ("tar", _check_tar, "`upload` and `fetch` need GNU's or BSD's tar; put one on the PATH with `setup`"),
        (
            "history",
            _check_history,
            "outcomes then come from the jobs' own records, and outside jobs may end as unknown",
        ),
    ]
    for step, check, remedy in steps:
        try:
            yield Check(step, await check(session))
        except Error as error:
            if isinstance(error, LoginFailed) and session.settings.transport != "openssh":
                remedy += "; if it works already, set `transport: openssh`"
            yield Check(step, str(error), error, remedy, optional=step == "history")
            if step in ("login", "scheduler"):
                return


async def _check_login(session: ClusterSession) -> str:
    reply = await session.run(Command('echo "$(id -un) on $HOSTNAME, bash ${BASH_VERSION%%(*}"'))
    return reply.checked().text.strip()


async def _check_scheduler(session: ClusterSession) -> str:
    await session.connect()
    site = f", site {session.site.name}" if session.site.name else ""
    return session.scheduler.name + site


async def _check_queue(session: ClusterSession) -> str:
    listing = await session.drive(session.scheduler.queue())
    return f"answers, with {count_in_words([job for job in listing.jobs if job.state in LIVE])} of yours in it"


async def _check_workdir(session: ClusterSession) -> str:
    """Check that the workdir can be written, or made if it is missing.

    Writing a byte finds a full quota, which permissions don't show.
    """
    script = f"""set -u; wanted={quote_path(session.settings.workdir or ".")}; folder=$wanted
until [[ -e $folder ]]; do folder=$(dirname -- "$folder"); done
probe=$(mktemp "$folder/.hpctui-XXXXXX") || exit
trap 'rm -f "$probe"' EXIT
echo >"$probe" || exit
if [[ $folder == "$wanted" ]]; then cd -- "$folder" && pwd; else echo "$wanted, made at the first submission"; fi"""
    reply = await session.run(Command(script))
    if reply.code:
        raise Refused(reply.error_message)
    return reply.text.strip()


async def _check_tar(session: ClusterSession) -> str:
    """Check that tar takes the options that a fetch gives it."""
    script = """unset TAR_OPTIONS
printf 'dev/null\\0' | (cd / && tar -chf - --null --no-recursion -T -) >/dev/null || exit
tar --version | head -n 1"""
    reply = await session.run(Command(script, label="try tar"))
    if reply.code:
        raise Refused(reply.error_message)
    return reply.text.strip()


async def _check_history(session: ClusterSession) -> str:
    jobs = await session.drive(session.scheduler.recent(1))
    return f"{count_in_words(jobs)} in the last day"
