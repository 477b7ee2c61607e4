"""Splitting Slurm's replies into records and fields.

Slurm prints names and paths raw, with any byte in them, so fields are split by a random separator that no user can
know.
"""

import random
from collections.abc import Iterator

from hpctui.model.shell import quote


class Separator:
    """The text that follows each field of a reply. It is the same throughout a process."""

    text = "\x1f" + "".join(random.SystemRandom().choices("BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz", k=5))

    def format(self, names: list[str]) -> str:
        """Return the shell word for the -O option of squeue and sinfo."""
        return quote(",".join(f"{name}:{self.text}" for name in names) + "$")

    def records(self, text: bytes, fields: int) -> Iterator[bytes]:
        """Split a reply into records of `fields` fields.

        A field may begin with the text that ends a record, so the separators are counted. A last record that was cut
        short is yielded empty.
        """
        separator, end = self.text.encode(), f"{self.text}$\n".encode()
        start = at = 0
        while (stop := text.find(end, at)) >= 0:  # split() would copy a reply that may be 30 MB
            at = stop + len(end)
            if text.count(separator, start, stop) >= fields - 1:
                yield text[start:stop]
                start = at
        if separator in text[start:]:
            yield b""

    def rows(self, text: bytes, fields: int) -> Iterator[list[str]]:
        """Split a reply into the fields of each record."""
        return map(self.fields, self.records(text, fields))

    def fields(self, record: bytes) -> list[str]:
        """Split a record into its fields."""
        fields = record.decode(errors="replace").split(self.text)
        fields[0] = fields[0].rpartition("\n")[2]  # after the version, or a `CLUSTER: name` line
        return fields
