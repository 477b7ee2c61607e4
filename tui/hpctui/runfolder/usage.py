"""Reading the samples that sample.sh keeps of a task's use of CPU, memory and GPUs."""

import re
from collections.abc import Sequence

from hpctui.model.batches import batches
from hpctui.model.job import NODE_CLOCK_SLACK, JobStatus
from hpctui.model.run import PlannedRun
from hpctui.model.shell import Exchange, script_via_stdin, words
from hpctui.model.usage import Sample

# Time, the task's start, CPU time in hundredths of a second, CPU percent since the last line, KiB now and at the peak,
# GPU percent, GPU MiB, the time since which the GPUs have been idle, and the host.
_LINE = re.compile(r"(?m)^" + r"([0-9]{1,15}) " * 6 + r"([0-9]{1,15}|-) " * 3 + r"(\S*)\n")


def read_samples(tasks: Sequence[tuple[PlannedRun, JobStatus]], *, whole: bool) -> Exchange[list[list[Sample]]]:
    """Return the samples of each of these tasks: all, or only the last. The file has those of its latest try."""
    paths = [_path(run, task) for run, task in tasks]
    if not paths:
        return []
    tail = f"tail -v -n {400 if whole else 1} --"
    lines = (f"{tail} {words(batch)} 2>/dev/null" for batch in batches(paths, 200))
    reply = yield script_via_stdin([*lines, "true"], "read what jobs use")
    parts = re.split(r"(?m)^==> .*?(hpctui-runs/[^/]+/try[0-9]+/use/[^/\s]+)'? <==\n", reply.text)
    texts = dict(zip(parts[1::2], parts[2::2], strict=True))
    found = (map(_sample, _LINE.findall(texts.get(_path(run, task, relative=True), ""))) for run, task in tasks)
    return [[each for each in own if _is_of(each, task)] for own, (_, task) in zip(found, tasks, strict=True)]


def _path(run: PlannedRun, task: JobStatus, *, relative: bool = False) -> str:
    path = f"{run.plan(run.attempts[task.token]).folder}/use/{task.token}.{task.indices.first}"
    return path if relative else run.path(path)


def _is_of(sample: Sample, task: JobStatus) -> bool:
    """Whether the sample is of this try of the task. Where there are several, their times are the node's own."""
    if not task.started:
        return False
    slack = 0 if task.earlier_tries or task.log_ends else NODE_CLOCK_SLACK
    return task.started - slack <= sample.since <= (task.ended or sample.since) + slack


def _sample(fields: tuple[str, ...]) -> Sample:
    time, since, hundredths, percent, memory, peak = map(int, fields[:6])
    gpu, gpu_memory, idle_since = (None if text == "-" else int(text) for text in fields[6:9])
    return Sample(
        time, since, hundredths / 100, percent, memory << 10, peak << 10, gpu, gpu_memory and gpu_memory << 20,
        idle_since, fields[9],
    )  # fmt: skip
