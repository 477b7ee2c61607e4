"""Splitting Slurm's replies into records and fields.

Slurm prints names and paths raw, with any byte in them, so fields are split by a random separator that no user can
know.
"""

import random
from collections.abc import Iterator

from hpctui.model.shell import quote

TEXT = "\x1f" + "".join(random.SystemRandom().choices("BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz", k=5))
"""What follows each field of a reply."""


def output_format(names: list[str]) -> str:
    """Return the shell word for the -O option of squeue and sinfo."""
    return quote(",".join(f"{name}:{TEXT}" for name in names) + "$")


def records(text: bytes, count: int) -> Iterator[bytes]:
    """Split a reply into records of `count` fields.

    A field may begin with the text that ends a record, so the separators are counted. A last record that was cut
    short is yielded empty.
    """
    separator, end = TEXT.encode(), f"{TEXT}$\n".encode()
    start = at = 0
    while (stop := text.find(end, at)) >= 0:  # split() would copy a reply that may be 30 MB
        at = stop + len(end)
        if text.count(separator, start, stop) >= count - 1:
            yield text[start:stop]
            start = at
    if separator in text[start:]:
        yield b""


def rows(text: bytes, count: int) -> Iterator[list[str]]:
    """Split a reply into the fields of each record."""
    return map(fields, records(text, count))


def fields(record: bytes) -> list[str]:
    """Split a record into its fields."""
    values = record.decode(errors="replace").split(TEXT)
    values[0] = values[0].rpartition("\n")[2]  # after the version, or a `CLUSTER: name` line
    return values
