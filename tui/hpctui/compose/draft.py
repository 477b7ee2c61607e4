"""A workflow that is being written. It is its YAML text, so comments and order are never lost."""

import os
import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from hpctui.compose.editing import jobs_of
from hpctui.files.disk import read_text, write_text
from hpctui.files.settings import state_folder
from hpctui.model.errors import Refused
from hpctui.model.text import slug

MAX_UNDO = 200
_COMMENT = re.compile(r"(?<!\S)#.*\S")


class WouldOverwrite(Refused):
    """The file holds text that the draft has not seen."""


class Kept(Struct, frozen=True):
    """An unsaved draft in the state folder."""

    text: str
    saved: str
    folder: str
    file: str | None
    aside: bool
    """The user went on to something else, so it does not come back by itself."""


class Draft:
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
        return self.path_for(self.text)

    def path_for(self, text: str) -> Path:
        """Its file; or the one that it would get, which is named after its first job."""
        return self.file or self.folder / f"{slug(next(iter(jobs_of(text, 'job')), 'workflow'))}.yaml"

    @property
    def unsaved(self) -> bool:
        return self.text != self.saved

    def change(self, edit: Callable[[str], str], topic: object = None) -> None:
        """Changes in a row with one topic are one step, each made to the text from before the first.

        So a value that is emptied on the way to its next one keeps its place and its comments.
        """
        if (text := edit(self.base(topic))) != self.text:
            self._past = self._past if self._continues(topic) else [*self._past[-MAX_UNDO:], self.text]
            self.text, self._topic, self._future = text, topic, []

    def base(self, topic: object) -> str:
        """The text to which the next change of this topic is made."""
        return self._past[-1] if self._continues(topic) else self.text

    def _continues(self, topic: object) -> bool:
        return topic is not None and topic == self._topic

    def undo(self) -> bool:
        return self._step(self._past, self._future)

    def redo(self) -> bool:
        return self._step(self._future, self._past)

    def _step(self, source: list[str], other: list[str]) -> bool:
        if not source:
            return False
        other.append(self.text)
        self.text, self._topic = source.pop(), None
        return True

    def lost_comments(self) -> list[str]:
        """Those in the file that saving would remove."""
        left = set(_COMMENT.findall(self.text))
        return [comment for comment in _COMMENT.findall(self.saved) if comment not in left] if self.file else []

    def save(self, file: Path, *, overwrite: bool = False) -> None:
        text, file = self.text, file.absolute()
        if not overwrite and os.path.lexists(file):
            if file != self.file:
                raise WouldOverwrite(f"{file.name} exists already")
            if read_text(file) not in (self.saved, text):
                raise WouldOverwrite(f"{file.name} has changed on disk since it was opened")
        write_text(file, text)
        self.file, self.folder, self.saved = file, file.parent, text

    def keep(self) -> None:
        """Brings the copy that outlives this process up to date. Any thread may call it."""
        with self._keeping:
            self._keep()

    def _keep(self) -> None:
        if not self.unsaved:
            with suppress(OSError):
                self._copy.unlink()
            return
        with suppress(OSError):  # writing tells of it
            self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept = Kept(self.text, self.saved, str(self.folder), str(self.file) if self.file else None, self.aside)
        write_text(self._copy, msgspec.json.encode(kept).decode())

    @classmethod
    def resume(cls, copy: Path, kept: Kept) -> "Draft":
        """The copy gets a new name, so that two dashboards never write over each other's."""
        draft = cls(kept.saved, Path(kept.file) if kept.file else None, Path(kept.folder))
        draft.change(lambda _: kept.text)
        with suppress(OSError):
            copy.replace(draft._copy)
        return draft


def kept_drafts() -> dict[Path, Kept]:
    """The newest first."""
    found = []
    for copy in _kept_folder().glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            found.append((copy.stat().st_mtime, copy, msgspec.json.decode(copy.read_bytes(), type=Kept)))
    return {copy: kept for _, copy, kept in sorted(found, key=lambda each: -each[0])}


def _kept_folder() -> Path:
    return state_folder() / "drafts"
