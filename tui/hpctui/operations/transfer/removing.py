"""Shell lines that tidy up a run's own folder, as `clean` takes its uploaded files."""

from collections.abc import Iterable

from hpctui.model.batches import batches
from hpctui.model.paths import folders_above
from hpctui.model.run import OWN_FOLDER_MARK, RUNS, PlannedRun
from hpctui.model.shell import quote, words
from hpctui.runfolder import uploads
from hpctui.runfolder.links import shared_paths


def mark_cleaned_line(run: PlannedRun) -> str:
    """Return the shell line that notes that the run's uploads are no longer whole."""
    return f": >{quote(run.path(uploads.cleaned_path(run)))} || exit"


def empty_folder_lines(run: PlannedRun, removed: Iterable[str]) -> list[str]:
    """Return shell lines that remove the folders that these paths of a run's own folder leave empty."""
    folders = {parent for path in removed for parent in folders_above(path.removeprefix(f"{run.workdir}/"))}
    inner_first = [run.path(folder) for folder in sorted(folders, reverse=True)]
    return [f"rmdir -- {words(batch)} 2>/dev/null" for batch in batches(inner_first, 200)]


def own_folder_lines(run: PlannedRun) -> list[str]:
    """Return shell lines that remove a forgotten run's own folder, if it holds no file but its links and its mark."""
    # A job that rewrites a shared file, as `sed -i` does, leaves its result where the link was.
    links = (f"! \\( -type l -samefile {quote(f'./{path}')} \\)" for path in shared_paths(run.workflow))
    expected = " ".join([f"! -samefile ./{OWN_FOLDER_MARK}", *links])
    return [
        f"cd {quote(run.workdir)} && [[ -d {RUNS} ]] || exit 2",
        f"left=$(find . ! -type d {expected} 2>&1 | head -n 1); [[ $left ]] && exit 2",
        f"rm -f -- {words([OWN_FOLDER_MARK, *shared_paths(run.workflow)])}",
        f"cd .. && find {run.id} -depth -type d -exec rmdir {{}} + 2>/dev/null || exit 2",
    ]
