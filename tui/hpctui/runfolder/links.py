"""The links by which a run's own folder shares paths with the workdir around it."""

import posixpath
from collections.abc import Iterator

from hpctui.model.shell import quote
from hpctui.model.workflow import Workflow


def shared_paths(workflow: Workflow) -> list[str]:
    """Return the paths to link into a run's own folder, without those that lie in another of them."""
    paths = dict.fromkeys(map(posixpath.normpath, workflow.share))
    return [path for path in paths if not any(path.startswith(f"{other}/") for other in paths)]


def link_lines(workflow: Workflow) -> Iterator[str]:
    """Yield shell lines that make the links of `share` in the current folder, to the same paths in the one above."""
    for path in shared_paths(workflow):
        if folder := posixpath.dirname(path):
            yield f"mkdir -p -- {quote(folder)} || exit"
        yield f'[[ -L {quote(path)} ]] || ln -s -- "${{PWD%/*}}"/{quote(path)} {quote(path)} || exit'
