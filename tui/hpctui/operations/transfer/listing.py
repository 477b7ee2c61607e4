"""Asks the cluster which files a fetch is about, and when the tasks ran that may have written them."""

from collections.abc import Sequence

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS, PlannedRun
from hpctui.model.shell import Exchange, quote, quote_glob, script_via_stdin
from hpctui.model.uploads import Stamp
from hpctui.runfolder.file_stamps import FILE_TIMEOUT, STAMPS_FUNCTION, parse_stamps

FOLLOWING_STAMPS = f'{STAMPS_FUNCTION}\nformat=(-L "${{format[@]}}")'
"""Defines `stamps` so that it gives a link the stamp of what it leads to."""

_LIST = f"""set -o pipefail; shopt -s nullglob dotglob; shopt -s globstar 2>/dev/null
# NAME MATCH... Lists the files in or under the path of that name or, if there is none, its matches as a pattern.
list() {{
    local each found=()
    [[ -e $1 ]] && set -- "$1"
    for each; do [[ -e $each ]] && found+=("$each"); done
    ((${{#found[@]}} == 0)) || printf '%s\\0' "${{found[@]}}" | xargs -0 sh -c 'exec find -H "$@" \\
        \\( -name {RUNS} -o -name ".hpctui-part-*" \\) -prune -o \\( -type f -o -type l \\) -print0' sh | stamps || exit
    printf '\\0'
}}
# FOLDER. Lists the first plan of the run with this folder, and the task records of all runs active since.
records() {{
    local plan=$1/try1/plan.json each
    for each in {RUNS}/* */{RUNS}/*; do
        [[ $each != "$1" && ($plan -nt $each/changed || ! -e $each/changed) ]] || printf '%s\\0' "$each"/try*/tasks/*/*
    done
    printf '%s\\0' "$plan"
}}"""


class MatchedFiles(Struct, frozen=True):
    """What some patterns match in a run's workdir."""

    files: dict[str, Stamp]
    """By their paths in the workdir."""
    unmatched: list[str]
    records: dict[str, Stamp]
    """The run's first plan.json, and the task records of it and of its neighbours, by their paths."""


def list_files(run: PlannedRun, patterns: Sequence[str]) -> Exchange[MatchedFiles]:
    """Return what the patterns match. A link to a folder is entered only if a pattern itself matches it."""
    own_folder = run.folder.removeprefix(run.shared_workdir).lstrip("/")
    lines = [
        f"cd {quote(run.workdir)} || exit",
        FOLLOWING_STAMPS,
        _LIST,
        *(f"list ./{quote(pattern)} ./{quote_glob(pattern.rstrip('/'))}" for pattern in patterns),
        f"cd {quote(run.shared_workdir)} && records {quote(own_folder)} | stamps",
    ]
    reply = yield script_via_stdin(lines, f"list the files of {run.id}", FILE_TIMEOUT)
    if reply.code:
        raise Refused(f"the files in {run.workdir} cannot be listed: {reply.error_message}")
    *matches, records = map(parse_stamps, reply.stdout.split(b"\0"))
    files = {_plain(name): stamp for found in matches for name, stamp in found.items()}
    return MatchedFiles(
        files, [pattern for pattern, found in zip(patterns, matches, strict=True) if not found], records
    )


def _plain(path: str) -> str:
    """Return a path without its `./` and doubled slashes. One that is absolute or has `..` stays so."""
    return "/" * path.startswith("/") + "/".join(part for part in path.split("/") if part not in ("", "."))
