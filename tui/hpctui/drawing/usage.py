"""What a task uses, as plots and as words."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from rich.text import Text

from hpctui.drawing.plots import plot, resampled
from hpctui.drawing.spans import ACCENT, FAINT, SUCCESS, WARNING
from hpctui.model.job import JobStatus, State
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration, brief_bytes
from hpctui.model.usage import Sample
from hpctui.state.usage import coverage, covered_cpus, covered_memory, usage_warnings

_LABEL_WIDTH, _WORDS_WIDTH = 8, 31


class Measure(Struct, frozen=True):
    """One thing that a task uses: its title, its figures in words, the top of its plot, and its value in a sample."""

    title: str
    words: str
    top: float
    value: Callable[[Sample], float | None]


def measures(task: JobStatus, samples: Sequence[Sample]) -> Iterator[Measure]:
    """Yield the measures that the samples have figures for. For an ended task, means stand in for the present."""
    last, running = samples[-1], task.state is State.RUNNING
    if (percent := last.cpu_percent if running else last.mean_cpu_percent) is not None:
        cpus, peak = covered_cpus(task, last), max(each.cpu_percent or 0 for each in samples)
        words = f"{percent / 100:.1f} of {cpus}{'' if running else ' on average'}, peak {peak / 100:.1f}"
        yield Measure("CPU", words, max(100 * cpus, peak), lambda each: each.cpu_percent)
    if last.peak_memory:
        limit, peak_words = covered_memory(task, last), f"peak {brief_bytes(last.peak_memory)}"
        asked = f" of {brief_bytes(limit)}" if limit else ""
        words = f"{brief_bytes(last.memory)}{asked}, {peak_words}" if running and last.memory else peak_words + asked
        yield Measure("Memory", words, max(limit or 0, last.peak_memory), lambda each: each.memory)
    if busy := [each.gpu_percent for each in samples if each.gpu_percent is not None]:
        words = f"{busy[-1]}%" if running else f"{sum(busy) // len(busy)}% on average"
        words += f", peak {max(busy)}%" + (f", {brief_bytes(last.gpu_memory)}" if last.gpu_memory else "")
        yield Measure("GPU", words, 100, lambda each: each.gpu_percent)


def usage_page(task: JobStatus, samples: Sequence[Sample], width: int, height: int) -> Text:
    """Return a plot for each measure, against the request, that together fill about this much room."""
    if not samples or not (found := list(measures(task, samples))):
        waiting = task.state is State.RUNNING
        return Text(
            "No figures yet." if waiting else "There are no figures of its use." if task.started else "It has not run.",
            FAINT,
        )
    last = samples[-1]
    start = last.since if last.host else samples[0].time - 1
    lines = [Text("; ".join(warnings), WARNING)] if (warnings := usage_warnings(task, last)) else []
    rows, columns = max(1, min(6, (height - len(lines) - 1) // len(found))), max(5, width - _LABEL_WIDTH - _WORDS_WIDTH)
    for each, style in zip(found, itertools.cycle([ACCENT, SUCCESS])):  # plots touch, and their colours part them
        values = resampled([(sample.time, each.value(sample)) for sample in samples], start, columns)
        *upper, lowest = plot(values, each.top, rows)
        lines += (Text(" " * (_LABEL_WIDTH + _WORDS_WIDTH) + line, style) for line in upper)
        lines.append(
            Text.assemble((each.title.ljust(_LABEL_WIDTH), FAINT), each.words.ljust(_WORDS_WIDTH), (lowest, style))
        )
    span = f"{Duration(last.time - start).brief} on " if len(samples) > 1 else "On "
    lacking = f"; no figures of its {plural(task.gpus, 'GPU')}" if task.gpus and found[-1].title != "GPU" else ""
    return Text("\n").join([*lines, Text(printable(f"{span}{coverage(task, last)}{lacking}"), FAINT)])
