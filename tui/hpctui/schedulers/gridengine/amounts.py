"""Grid Engine's times and sizes, as sge_types(5) defines them."""

import math
import re

_FACTORS = {"": 1} | {
    letter: base**power for letters, base in (("kmgt", 1000), ("KMGT", 1024)) for power, letter in enumerate(letters, 1)
}


def seconds(text: str) -> int | None:
    """Parse `S` or `H:M:S`, in which a part may be empty. Anything else, such as INFINITY, gives None."""
    found = re.fullmatch(r"(?:([0-9]*):([0-9]*):)?([0-9]*)(?:\.[0-9]*)?s?", text)
    hours, minutes, rest = (int(part or 0) for part in found.groups()) if found else (0, 0, 0)
    return hours * 3600 + minutes * 60 + rest or None


def mebibytes(text: str) -> int | None:
    """Parse a size, rounding up. A small letter counts in thousands. Anything else gives None."""
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]*)?)([kmgtKMGT]?)B?", text)
    return math.ceil(float(found[1]) * _FACTORS[found[2]] / 2**20) or None if found else None
