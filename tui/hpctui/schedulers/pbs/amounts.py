"""Times, sizes and lists of resources, as both dialects write them."""

import math
import re

_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40, "p": 2**50}


def seconds(text: str) -> int:
    """Parse `[[hh:]mm:]ss`, or Torque's `dd:hh:mm:ss`, into seconds."""
    if not re.fullmatch(r"[0-9]+(:[0-9]+){0,3}", text):
        raise ValueError(text)
    return sum(int(part) * unit for part, unit in zip(text.split(":")[::-1], (1, 60, 3600, 86400), strict=False))


def mebibytes(text: str) -> int:
    """Parse a size such as `4gb` into MiB, rounded up. A bare number is bytes, and a word (`w`) is eight bytes."""
    if not (size := re.fullmatch(r"([0-9]+)([kmgtp]?)([bw]?)", text.lower())):
        raise ValueError(text)
    return math.ceil(int(size[1]) * _BYTES[size[2]] * (8 if size[3] == "w" else 1) / 2**20)


def size(mebibytes: int) -> str:
    """Write MiB as a PBS size, in `gb` where that is exact."""
    return f"{mebibytes // 1024}gb" if mebibytes % 1024 == 0 else f"{mebibytes:d}mb"


def chunks(text: str) -> list[tuple[int, dict[str, str]]]:
    """Parse `2:ncpus=4+mem=1gb` or `2:ppn=4:ib` into each part's count and resources.

    A bare word has an empty value.
    """
    found = []
    for part in text.split("+"):
        fields = part.split(":")
        number = int(fields.pop(0)) if fields[0].isdecimal() else 1
        found.append((number, dict(field.partition("=")[::2] for field in fields)))
    return found
