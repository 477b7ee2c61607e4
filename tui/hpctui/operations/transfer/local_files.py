"""Compares the files on this machine with the record of an upload."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from hpctui.model.errors import Refused
from hpctui.model.text import printable
from hpctui.model.uploads import Stamp, UploadedFile
from hpctui.operations.transfer.choosing import ChosenFiles
from hpctui.operations.transfer.digests import file_digest


def changed_files(chosen: ChosenFiles, record: Mapping[str, UploadedFile]) -> list[str]:
    """Return the names that differ between the local files and an upload: changed, new or gone. It may read files."""
    alike = [name for name in chosen.files.keys() & record.keys() if _may_match(chosen, name, record[name])]
    same = {name for name, digest in local_digests(chosen, alike, record).items() if digest == record[name].digest}
    return sorted((chosen.files.keys() | record.keys()) - same)


def _may_match(chosen: ChosenFiles, name: str, uploaded: UploadedFile) -> bool:
    file = chosen.files[name]
    return file.state.st_size == uploaded.size and not (file.mode ^ uploaded.mode) & 0o100


def local_digests(chosen: ChosenFiles, names: Iterable[str], record: Mapping[str, UploadedFile]) -> dict[str, str]:
    """Return the checksums of local files. One that stands as it did in the record is not read."""
    digests = {}
    for name in names:
        file, earlier = chosen.files[name], record.get(name)
        unchanged = earlier and earlier.here == Stamp.of(file.state)
        digests[name] = earlier.digest if earlier and unchanged else _digest(file.path)
    return digests


def record_entry(chosen: ChosenFiles, name: str, digest: str, there: Stamp | None, source: str) -> UploadedFile:
    """Return what to record of a local file that the cluster has now."""
    file = chosen.files[name]
    return UploadedFile(
        digest, file.state.st_size, file.mode, Stamp.of(file.state).as_proof(chosen.seen_at), there, source
    )


def _digest(path: str) -> str:
    try:
        return file_digest(Path(path))
    except OSError as error:
        raise Refused(printable(f"{path} cannot be read: {error.strerror}")) from None
