"""A transfer's progress as one line."""

from rich.text import Text

from hpctui.drawing.spans import ACCENT, bar
from hpctui.model.text import byte_size, printable
from hpctui.model.transfer import TransferProgress

_BAR_WIDTH = 20
_FILE_WEIGHT = 4096
"""The bytes that take about as long as one more file, so that the bar moves for empty files too."""


def progress_line(progress: TransferProgress, width: int) -> Text:
    """Return a bar with the files, the bytes and the rate. The bar gives way where the line is narrow."""
    whole = progress.total_bytes + progress.total_files * _FILE_WEIGHT
    share = min(1, (progress.bytes + progress.files * _FILE_WEIGHT) / (whole or 1))
    files = f"{progress.files:,}/{progress.total_files:,} files"
    rate = f"{byte_size(progress.bytes / (progress.seconds or 1))}/s"
    figures = f"  {files}  {byte_size(progress.bytes)} of {byte_size(progress.total_bytes)}  {rate}"
    cells = max(0, min(_BAR_WIDTH, width - len(progress.title) - 52))
    line = Text.assemble(f"{printable(progress.title)} ", *bar(share, cells, ACCENT), figures)
    line.truncate(width, overflow="ellipsis")
    return line
