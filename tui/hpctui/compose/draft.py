"""A workflow that is being written. It is held as YAML text, so its comments and its order are never lost."""

import os
import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hpctui.compose.editing import jobs_of
from hpctui.files.disk import read_text, write_text
from hpctui.files.settings import state_folder
from hpctui.files.workflow import WorkflowFile, read_workflow
from hpctui.model.errors import Refused
from hpctui.model.task_files import checksum
from hpctui.model.text import slug
from hpctui.schedulers.registry import NATIVE_OPTIONS

MAX_UNDO = 200
_COMMENT = re.compile(r"(?<!\S)#.*\S")


class WouldOverwrite(Refused):
    """The error for a save that would replace text which the draft was not opened from."""


class KeptDraft(Struct, frozen=True):
    """The copy of an unsaved draft that is stored in the state folder."""

    text: str
    saved: str
    folder: str
    file: str | None
    aside: bool
    """Whether the user went on to another draft. If so, this one is not reopened at the next start."""


class Draft:
    """The text of a workflow that is being edited, with its file and its history for undo."""

    def __init__(self, text: str = "", file: Path | None = None, folder: Path | None = None) -> None:
        self.text = self.saved = text
        self.file = file and file.absolute()
        self.folder = self.file.parent if self.file else folder or Path.cwd()
        self.aside = False
        self._past: list[str] = []
        self._future: list[str] = []
        self._topic: object = None
        self._copy = _kept_folder() / f"{secrets.token_hex(6)}.json"
        self._keeping = threading.Lock()

    @property
    def path(self) -> Path:
        """The draft's file, or the one that it would get if it were saved now."""
        return self.path_for(self.text)

    def path_for(self, text: str) -> Path:
        """Return the draft's file; if it has none, a path that is named after the first job in `text`."""
        return self.file or self.folder / f"{slug(next(iter(jobs_of(text, 'job')), 'workflow'))}.yaml"

    @property
    def unsaved(self) -> bool:
        """Whether the text has changed since it was opened or last saved."""
        return self.text != self.saved

    def read(self) -> WorkflowFile:
        """Return the draft's workflow, or raise BadFile. It names a file only if the draft has one."""
        source = read_workflow(self.text, self.path, NATIVE_OPTIONS)
        file = source.workflow.file if self.file else ""
        outdated = checksum(read_text(self.path)) if file and self.unsaved else ""
        return replace(source, workflow=replace(source.workflow, file=file, outdated_file=outdated))

    def change(self, edit: Callable[[str], str], topic: object = None) -> None:
        """Apply an edit to the text, as one step for undo.

        Edits in a row with the same topic make one step, and each is applied to the text from before the first. So a
        value that is emptied on the way to its next one keeps its place and its comments.
        """
        if (text := edit(self.base(topic))) != self.text:
            self._past = self._past if self._continues(topic) else [*self._past[-MAX_UNDO:], self.text]
            self.text, self._topic, self._future = text, topic, []

    def base(self, topic: object) -> str:
        """Return the text to which the next edit with this topic will be applied."""
        return self._past[-1] if self._continues(topic) else self.text

    def _continues(self, topic: object) -> bool:
        return topic is not None and topic == self._topic

    def undo(self) -> bool:
        """Take back the last step, and return whether there was one."""
        return self._step(self._past, self._future)

    def redo(self) -> bool:
        """Repeat the last step that was undone, and return whether there was one."""
        return self._step(self._future, self._past)

    def _step(self, source: list[str], other: list[str]) -> bool:
        if not source:
            return False
        other.append(self.text)
        self.text, self._topic = source.pop(), None
        return True

    def lost_comments(self) -> list[str]:
        """Return the comments in the file that saving would remove."""
        left = set(_COMMENT.findall(self.text))
        return [comment for comment in _COMMENT.findall(self.saved) if comment not in left] if self.file else []

    def save(self, file: Path, *, overwrite: bool = False) -> None:
        """Write the text to a file, which becomes the draft's own.

        Without `overwrite`, it raises WouldOverwrite if that is another existing file, or has changed on disk.
        """
        text, file = self.text, file.absolute()
        if not overwrite and os.path.lexists(file):
            if file != self.file:
                raise WouldOverwrite(f"{file.name} exists already")
            if read_text(file) not in (self.saved, text):
                raise WouldOverwrite(f"{file.name} has changed on disk since it was opened")
        write_text(file, text)
        self.file, self.folder, self.saved = file, file.parent, text

    def keep(self) -> None:
        """Update the draft's copy in the state folder, or remove it if nothing is unsaved. Any thread may call this."""
        with self._keeping:
            self._keep()

    def _keep(self) -> None:
        if not self.unsaved:
            with suppress(OSError):
                self._copy.unlink()
            return
        with suppress(OSError):  # write_text reports the failure
            self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept = KeptDraft(self.text, self.saved, str(self.folder), str(self.file) if self.file else None, self.aside)
        write_text(self._copy, msgspec.json.encode(kept).decode())

    @classmethod
    def resume(cls, copy: Path, kept: KeptDraft) -> "Draft":
        """Return the draft that a stored copy holds.

        The copy gets a new name, so that two dashboards never write over each other's.
        """
        draft = cls(kept.saved, Path(kept.file) if kept.file else None, Path(kept.folder))
        draft.change(lambda _: kept.text)
        with suppress(OSError):
            copy.replace(draft._copy)
        return draft


def kept_drafts() -> dict[Path, KeptDraft]:
    """Return the stored copies of unsaved drafts by their paths, the newest first."""
    found = []
    for copy in _kept_folder().glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            found.append((copy.stat().st_mtime, copy, msgspec.json.decode(copy.read_bytes(), type=KeptDraft)))
    return {copy: kept for _, copy, kept in sorted(found, key=lambda each: -each[0])}


def _kept_folder() -> Path:
    return state_folder() / "drafts"
