"""Chooses the files on this machine that a workflow uploads."""

import os
import posixpath
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from hpctui.model.errors import BadInput, Refused
from hpctui.model.run import OWN_FOLDER_MARK, RUNS
from hpctui.model.shell import variables_in, with_values
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer.git import GitStatus, git_status

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER = "never uploaded"
_NEVER_NAMED = re.compile(rf"\.git|__pycache__|{RUNS}|\.hpctui-.*", re.DOTALL)
_NEVER_HOLDING = ("pyvenv.cfg", "conda-meta", OWN_FOLDER_MARK)
_RESULT = "in `download`"
_LEADS_OUT = "links that lead out"


class LocalFile(Struct, frozen=True, gc=False):
    """A regular file to upload."""

    path: str
    """Its absolute path, with no link in it."""
    state: os.stat_result
    mode: int
    """The permissions of its copy."""


class ChosenFiles(Struct):
    """What a workflow uploads and what it leaves out, by their paths in the workflow's folder."""

    seen_at: int
    """The time, in nanoseconds, at which the look at the files began."""
    files: dict[str, LocalFile] = {}
    folders: dict[str, bool] = {}
    """Each folder, and whether it is closed to all but its owner."""
    left_out: dict[str, str] = {}
    """The reason for each path that does not go. A folder's path ends in a slash."""
    commit: str = ""
    dirty: bool = False

    @property
    def size(self) -> int:
        """The bytes of all the files."""
        return sum(file.state.st_size for file in self.files.values())


def choose_files(workflow: Workflow) -> ChosenFiles:
    """Return the files that a workflow uploads, or raise if one that it names cannot go."""
    try:
        return _Chooser(workflow).choose() if workflow.upload_paths else ChosenFiles(0)
    except OSError as error:
        cause = f"{error.filename} cannot be read: {error.strerror}"
        raise Refused(printable(f"upload: {cause}; to leave it out, list it in `ignore`")) from None


def path_patterns(paths: Iterable[str]) -> "GitIgnoreSpec":
    """Return a matcher for paths and wildcards that start at the top of a folder, and for all that is below them."""
    return _gitignore("/" + posixpath.normpath(path).replace("\\", "\\\\") for path in paths)


def _gitignore(lines: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # takes a while, and most commands move no file

    return GitIgnoreSpec.from_lines(lines)


class _Chooser:
    """One walk through the paths that a workflow uploads."""

    def __init__(self, workflow: Workflow) -> None:
        self._workflow, self._top = workflow, Path(workflow.folder).resolve()
        self._chosen = ChosenFiles(time.time_ns())
        self._ignored_by_git: set[str] = set()
        self._whole_folder = False
        """Whether the path being walked is `.`, of which more is left out."""
        try:
            self._ignore = _gitignore(workflow.ignore)
        except ValueError as error:
            raise BadInput(printable(f"ignore: {error}; write patterns as in .gitignore")) from None
        results = [path for path in workflow.download if path.strip("./*")]  # `.` and `*` do not tell results apart
        shared = workflow.share if workflow.upload is None else ()
        created = [path for job in (workflow.defaults, *workflow.jobs.values()) for path in job.creates]
        cwds = {"", *(job.cwd or "" for job in (workflow.defaults, *workflow.jobs.values()))}
        wild = (posixpath.join(cwd, path) for cwd in cwds for path in created)
        created = [
            pattern
            for path in wild
            if (pattern := with_values(path, dict.fromkeys(variables_in(path), "*"))).strip("./*")
        ]
        rules = {_RESULT: results, "in `creates`": created, "in `share`": shared}
        self._not_in_whole = {why: path_patterns(paths) for why, paths in rules.items() if paths}

    def choose(self) -> ChosenFiles:
        """Walk all the paths, and return what goes."""
        chosen, paths = self._chosen, dict.fromkeys(map(posixpath.normpath, self._workflow.upload_paths))
        status = GitStatus()
        if "." in paths:
            self._require_project_folder()
            status, self._whole_folder = git_status(self._top), True
            self._ignored_by_git |= status.ignored
            self._add_contents("", str(self._top), _open_to_all(self._top), ())
            self._whole_folder = False
        else:
            with suppress(Refused):  # only the commit is lost
                status = git_status(self._top)
        for path in (path for path in paths if path != "."):
            self._add_named(path)
        chosen.left_out = {name: why for name, why in chosen.left_out.items() if not self._goes(name, why)}
        untracked = tuple(f"{path}/" for path in status.untracked)
        added = bool(untracked) and any(f"{file.path}/".startswith(untracked) for file in chosen.files.values())
        chosen.commit, chosen.dirty = status.commit, bool(status.commit) and (status.modified or added)
        return chosen

    def _goes(self, name: str, why: str) -> bool:
        """Whether a path that `.` left out goes all the same, because it is named."""
        if why == _RESULT and name.endswith("/"):
            return any(file.startswith(name) for file in self._chosen.files)
        return name in self._chosen.files or name.removesuffix("/") in self._chosen.folders

    def _require_project_folder(self) -> None:
        if not self._workflow.file:
            raise BadInput("upload: this workflow has no file, and so no folder; name the paths, or save it first")
        if Path.home().resolve().is_relative_to(self._top):
            raise BadInput(printable(f"upload: {self._top} holds all of your home folder; name the paths to upload"))

    def _add_named(self, entry: str) -> None:
        """Add what one entry of `upload` names. A path that is spelled out goes although `ignore` matches it."""
        spelled_out = os.path.lexists(self._top / entry)
        try:
            paths = [self._top / entry] if spelled_out else sorted(self._top.glob(entry))
        except ValueError as error:
            raise BadInput(printable(f'upload: "{entry}" is no pattern: {error}')) from None
        if not paths:
            raise BadInput(printable(f"upload: there is no {self._top / entry}"))
        for path in paths:
            name = path.relative_to(self._top).as_posix()
            if spelled_out or not self._leaves_out(name, str(path), is_folder=path.is_dir()):
                self._add_resolved(name, path, ())
            if spelled_out and (why := self._chosen.left_out.get(name)) == _LEADS_OUT:
                raise BadInput(
                    printable(f"upload: {name} is a link that leads out of {self._top}; copy it in, or use `share`")
                )
            if spelled_out and why and not path.exists():
                raise BadInput(printable(f"upload: {path} is a link that leads nowhere"))

    def _add_resolved(self, name: str, path: Path, above: tuple[str, ...]) -> None:
        """Add a path that may be, or lie behind, a link. What it leads to must be fit to go itself."""
        real = Path(os.path.realpath(path))
        steps = [each for each in (real, *real.parents) if each != self._top and each.is_relative_to(self._top)]
        if not real.is_relative_to(self._top):
            why = _LEADS_OUT
        elif not os.path.exists(real) or any(Path(each).is_relative_to(real) for each in above):  # noqa: PTH110
            why = "links that lead nowhere"
        elif any(_NEVER_NAMED.fullmatch(each.name) or _is_generated(str(each)) for each in steps):
            why = _NEVER
        elif self._whole_folder and not self._ignored_by_git.isdisjoint(map(str, steps)):
            why = "ignored by git"
        else:
            return self._add(name, str(real), real.stat(), _open_to_all(real.parent), above)
        self._chosen.left_out[name] = why
        return None

    def _add(self, name: str, path: str, state: os.stat_result, reachable: bool, above: tuple[str, ...]) -> None:
        """Add a file or a folder. `reachable` says whether everyone may pass through the folders above it."""
        if stat.S_ISREG(state.st_mode):
            self._chosen.files[name] = LocalFile(path, state, state.st_mode & (0o775 if reachable else 0o700))
        elif not stat.S_ISDIR(state.st_mode):
            self._chosen.left_out[name] = "not regular files"
        elif _is_generated(path):
            self._chosen.left_out[f"{name}/"] = _NEVER
        else:
            self._chosen.folders[name] = not state.st_mode & 0o077
            if self._whole_folder and os.path.lexists(f"{path}/.git"):
                self._ignored_by_git |= git_status(Path(path)).ignored
            self._add_contents(f"{name}/", path, reachable and bool(state.st_mode & stat.S_IXOTH), above)

    def _add_contents(self, prefix: str, folder: str, reachable: bool, above: tuple[str, ...]) -> None:
        above = (*above, folder)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            name, linked = prefix + entry.name, entry.is_symlink()
            is_folder = os.path.isdir(entry) if linked else entry.is_dir()  # noqa: PTH112 (a loop of links raises)
            if _NEVER_NAMED.fullmatch(entry.name):
                self._chosen.left_out[name + "/" * is_folder] = _NEVER
            elif self._leaves_out(name, entry.path, is_folder=is_folder):
                continue
            elif linked:
                self._add_resolved(name, Path(entry.path), above)
            else:
                self._add(name, entry.path, entry.stat(), reachable, above)

    def _leaves_out(self, name: str, path: str, *, is_folder: bool) -> bool:
        """Note a path as left out if some rule says so, and return whether one does."""
        shown = name + "/" * is_folder
        rules = self._not_in_whole.items() if self._whole_folder else ()
        if self._workflow.ignore and self._ignore.match_file(shown):
            why = "in `ignore`"
        elif not (why := next((why for why, patterns in rules if patterns.match_file(shown)), "")):
            why = "ignored by git" if self._whole_folder and path in self._ignored_by_git else ""
        if why:
            self._chosen.left_out[shown] = why
        if why == _RESULT and is_folder:
            self._chosen.folders[name] = False  # jobs may count on it, as they can here
        return bool(why)


def _is_generated(folder: str) -> bool:
    """Whether a folder is a virtual environment, or a run's own folder."""
    return any(os.path.lexists(f"{folder}/{mark}") for mark in _NEVER_HOLDING)


def _open_to_all(folder: Path) -> bool:
    """Whether everyone may pass through a folder and all above it. A group here need not be the one on the cluster."""
    return all(each.stat().st_mode & stat.S_IXOTH for each in (folder, *folder.parents))
