"""Plots of values over time, in block characters."""

from collections.abc import Sequence

_BLOCKS = " ▁▂▃▄▅▆▇█"


def plot(values: Sequence[float | None], top: float, height: int) -> list[str]:
    """Return the lines of a plot with a column for each value. A missing value is blank, and 0 is the lowest block."""
    eighths = [0 if each is None else max(1, round(8 * height * min(1, each / top if top else 0))) for each in values]
    return ["".join(_BLOCKS[max(0, min(8, each - 8 * row))] for each in eighths) for row in reversed(range(height))]


def resampled(points: Sequence[tuple[int, float | None]], start: int, width: int) -> list[float | None]:
    """Spread timed values over so many columns. Each stands for the time before it, and a column shows its highest."""
    columns: list[float | None] = [None] * width
    span, first = max(1, points[-1][0] - start) if points else 1, 0
    for time, value in points:
        end = max(0, min(width, round(width * (time - start) / span)))
        for at in range(min(first, max(0, end - 1)), max(1, end)) if value is not None else ():
            columns[at] = max(value or 0, columns[at] or 0)
        first = end
    return columns
