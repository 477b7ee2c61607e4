"""The folder that a run's results are fetched into, and the record of what earlier fetches put there."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from hpctui.model.errors import Refused
from hpctui.model.paths import folders_above
from hpctui.model.uploads import Stamp, UploadedFile
from hpctui.runfolder.uploads import decode_record, encode_record

_PART = ".hpctui-part-"
_STALE_SECONDS = 86400


class FetchFolder:
    """A folder that one run's files are fetched into. `records` is where the records of all fetches are kept."""

    def __init__(self, folder: Path, run_folder: str, records: Path) -> None:
        self.folder = folder
        self._record_path = records / hashlib.sha256(os.fsencode(f"{run_folder}\0{folder.resolve()}")).hexdigest()
        self._seen: dict[str, Stamp | None] = {}
        self._record = decode_record(self._record_path.read_bytes()) if self._record_path.exists() else {}

    def look_at(self, names: Iterable[str]) -> dict[str, Stamp]:
        """Return the stamps of those of the names that are taken here. Raise if any would lead out of the folder."""
        names, inside = list(names), self.folder.resolve()
        for name in names:
            if name.startswith("/") or ".." in name.split("/"):
                raise Refused(f"the cluster named {name}, which is outside {self.folder}; nothing was fetched")
        parents = {each: self.folder / each for each in {name.rpartition("/")[0] for name in names}}
        for parent in parents.values():
            if not parent.resolve().is_relative_to(inside):
                raise Refused(
                    f"{parent} is behind a link that leads out of {self.folder}; nothing was fetched."
                    " Choose another folder with --to"
                )
        present = {each for each, parent in parents.items() if parent.exists()}
        self._seen = {name: self._stamp(name) if name.rpartition("/")[0] in present else None for name in names}
        return {name: stamp for name, stamp in self._seen.items() if stamp}

    def brought(self, name: str) -> UploadedFile | None:
        """Return how a file stood on both sides when an earlier fetch brought it, if one did."""
        return self._record.get(name)

    @contextmanager
    def part(self) -> Iterator[Path]:
        """Yield a private folder for files that are on their way. Those that killed fetches left are removed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for old in self.folder.glob(f"{_PART}????????"):
            with suppress(OSError):
                if old.lstat().st_mtime < time.time() - _STALE_SECONDS:
                    shutil.rmtree(old)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=_PART) as part:
            yield Path(part)

    def place(
        self, part: Path, there: Mapping[str, Stamp | None], conflicts: set[str]
    ) -> tuple[list[str], dict[str, Path]]:
        """Move whole copies out of the part folder, and return their names, and where each conflicting file now is.

        A file here that has changed since it was looked at stays as it is. A new folder moves in one piece.
        """
        placed, kept = [], {}
        folders = sorted({name.rpartition("/")[0] for name in there})
        moved: list[str] = []
        try:
            for folder in sorted({above for each in folders for above in folders_above(f"{each}/")}):
                if not os.path.lexists(self.folder / folder):
                    (part / folder).rename(self.folder / folder)
                    moved.append(f"{folder}/")
            whole = {folder for folder in folders if f"{folder}/".startswith(tuple(moved))}
            for name, stamp in there.items():
                if name.rpartition("/")[0] not in whole:
                    if self._stamp(name) != self._seen[name]:
                        continue
                    if name in conflicts:
                        kept[name] = keep_beside(self.folder / name)
                    (part / name).replace(self.folder / name)
                self._record[name] = UploadedFile("", 0, 0, self._stamp(name), stamp)
                placed.append(name)
        finally:
            with suppress(OSError):  # Without it, the next fetch only has more to compare and to ask.
                self._record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._record_path.write_bytes(encode_record(self._record))
        return placed, kept

    def _stamp(self, name: str) -> Stamp | None:
        try:
            return Stamp.of(os.lstat(f"{self.folder}/{name}"))
        except FileNotFoundError:
            return None


def keep_beside(path: Path) -> Path:
    """Rename a file to the first free one of NAME.~1~, NAME.~2~ and so on, and return that path."""
    backups = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    return path.rename(next(backup for backup in backups if not os.path.lexists(backup)))


def what_is(mode: int) -> str:
    """Return "a file", "a link" or "a folder", for a `st_mode`."""
    return "a link" if stat.S_ISLNK(mode) else "a folder" if stat.S_ISDIR(mode) else "a file"
