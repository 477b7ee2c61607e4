"""Finding workdirs on the cluster, and the runs in them."""

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS
from hpctui.model.shell import Command, Exchange, quote_path

_WORKDIRS = '"${XDG_STATE_HOME:-$HOME/.local/state}/hpctui/workdirs"'
"""A file on the cluster that lists every workdir used, so that another machine can find a run by its id."""
REMEMBER_WORKDIR = f"""list={_WORKDIRS}
while IFS= read -r folder; do [[ $folder == "$PWD" ]] && exit; done <"$list"
mkdir -p "${{list%/*}}" && pwd >>"$list"
"""
"""Shell text that adds the current folder to that file, unless it is there already."""


def find_workdir(workdir: str, *, create: bool) -> Exchange[str]:
    """Return the workdir's absolute path. An unset variable in it is an error, as it would lead to a wrong folder."""
    make = 'mkdir -p -- "$folder" && ' if create else ""
    script = f'set -u; folder={quote_path(workdir)}; {make}CDPATH= cd -- "$folder" && pwd -P'
    reply = yield Command(script, label=f"find {workdir}")
    if reply.code:
        raise Refused(f"the workdir {workdir} cannot be used: {reply.error_message}")
    return reply.text.removesuffix("\n")


def find_run(run: str, workdir: str) -> Exchange[str | None]:
    """Return the workdir that holds a run, or None. It tries `workdir`, the current folder, then all used before.

    In each of them it also tries the run's own folder.
    """
    script = f"""set -u
holds() {{ set -- "$1" "$1"/{RUNS}/{run}/try*/plan.json; [[ -e $2 ]] && CDPATH= cd -- "$1" && pwd -P && exit; }}
look() {{ holds "$1"; holds "$1"/{run}; }}
(look {quote_path(workdir)}) && exit
look .
while IFS= read -r folder; do look "$folder"; done <{_WORKDIRS}"""
    return (yield Command(script, label=f"look for {run}")).text.removesuffix("\n") or None
