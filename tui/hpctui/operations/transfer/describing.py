"""Says in a few lines what an upload holds, and what it leaves out."""

from collections import Counter, defaultdict

from hpctui.model.text import byte_size, first_few, plural, printable
from hpctui.operations.transfer.choosing import ChosenFiles

MANY_FILES = 100_000
MANY_BYTES = 2 * 10**9
"""A run's own folder that is larger than either of these is asked about."""


def upload_facts(chosen: ChosenFiles) -> list[tuple[str, str]]:
    """Return lines on what goes and what is left out, each with its label. There are none if nothing is uploaded."""
    facts = []
    if chosen.files or chosen.left_out:
        parts = dict.fromkeys(_top_part(name) for name in chosen.files)
        facts.append(("Upload", f"{_amount(chosen)}: {first_few(list(parts), 8)}".removesuffix(": ")))
    if chosen.commit:
        facts.append(("Commit", chosen.commit[:12] + ", with changes" * chosen.dirty))
    by_reason = defaultdict(list)
    for name, why in chosen.left_out.items():
        by_reason[why].append(name)
    for why, names in by_reason.items():
        shallow_first = sorted(names, key=lambda name: name.rstrip("/").count("/"))
        facts.append(("Left out", f"{first_few(shallow_first, 6)} ({why})"))
    return [(label, printable(fact)) for label, fact in facts]


def size_warning(chosen: ChosenFiles) -> str:
    """Return the size and the largest parts of an upload that is too large to copy unasked; else ""."""
    many_files = len(chosen.files) > MANY_FILES
    if not many_files and chosen.size <= MANY_BYTES:
        return ""
    counts, sizes = Counter[str](), Counter[str]()
    for name, file in chosen.files.items():
        counts[part := _top_part(name)] += 1
        sizes[part] += file.state.st_size
    largest = [*counts.most_common(3 * many_files), *sizes.most_common(3 * (chosen.size > MANY_BYTES))]
    parts = (f"{part} ({plural(counts[part], 'file')}, {byte_size(sizes[part])})" for part in dict(largest))
    return printable(
        f"the snapshot has {_amount(chosen)}; its largest parts are {', '.join(parts)}."
        " `ignore` leaves paths out, and `share` links those that the cluster has"
    )


def _amount(chosen: ChosenFiles) -> str:
    return f"{plural(len(chosen.files), 'file')}, {byte_size(chosen.size)}"


def _top_part(name: str) -> str:
    return "".join(name.partition("/")[:2])
