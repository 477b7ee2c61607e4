"""What is measured, and the targets that the figures are held against."""

from tests.benchmarks import dashboards, samples, transfers, workloads

MEASURES = {
    "polls": (100, dashboards.polls),
    "array": (100, workloads.array),
    "logs": (100, workloads.logs),
    "graph": (100, workloads.graph),
    "random graph": (100, workloads.random_graph),
    "compose": (100, workloads.compose),
    "imports": (100, workloads.imports),
    "submit": (100, workloads.submit),
    "many files": (100, transfers.measure, 10_000, 1_000),
    "one file": (100, transfers.measure, 1, 10**9),
    "a tenth of it": (100, transfers.measure, 1, 10**8),
    "10,000 rows": (100, samples.up_to_date, 10_000, True),
    "100,000 rows": (100, samples.up_to_date, 100_000, False),
    "packs": (100, samples.packs),
    "running": (100, dashboards.running),
    "hpctui at 100": (100, dashboards.use, "hpctui"),
    "squeue": (10_000, dashboards.squeue),
    "launch": (10_000, dashboards.launches),
    "hpctui at first": (10_000, dashboards.first_minute, "hpctui"),
    "turm at first": (10_000, dashboards.first_minute, "turm"),
    "hpctui": (10_000, dashboards.use, "hpctui", True),
    "turm": (10_000, dashboards.use, "turm", True),
    "lazyslurm": (10_000, dashboards.use, "lazyslurm", True),
    "news": (10_000, dashboards.news),
    "hpctui at 100,000": (100_000, dashboards.use, "hpctui"),
    "filter": (100_000, dashboards.filter_and_sort),
}
"""The held jobs that each needs, its function and its arguments; in order, as the queue only grows."""

LINES = [
    # row, title, unit, our figure, what it is held against, that figure or a fixed one, the highest ratio
    ("launch", "Launch to first row, 10,000 jobs", "s", "launch/hpctui", "lazyslurm", "launch/lazyslurm", 0.4),
    ("launch", "The same", "s", "launch/hpctui", "turm", "launch/turm", 2),
    ("start", "Controller requests in the first minute", "", "hpctui at first/requests", "turm",
     "turm at first/requests", 0.1),
    ("keys", "Key to screen, p95, 10,000 jobs", "ms", "hpctui/p95", "turm", "turm/p95", 1),
    ("keys", "Key to screen, max, 10,000 jobs", "ms", "hpctui/max", "turm", "turm/max", 1),
    ("scale", "Key to screen, p95, 100,000 jobs", "ms", "hpctui at 100,000/p95", "100 jobs", "hpctui at 100/p95", 1.5),
    ("idle", "Idle CPU with children, 10,000 jobs", "%", "hpctui/cpu", "turm", "turm/cpu", 0.1),
    ("idle", "Controller requests, idle", "a minute", "hpctui/requests", "turm", "turm/requests", 0.1),
    ("idle", "Bytes to the terminal, idle", "a second", "hpctui/bytes", "lazyslurm", "lazyslurm/bytes", 0.05),
    ("usage", "Sampling, for each of 1,000 running jobs", "% of a core", "running/sampling", "limit", 0.1, 1),
    ("usage", "Controller requests meanwhile", "a minute", "running/requests", "idle", "hpctui/requests", 1),
    ("memory", "Peak memory, 10,000 jobs", "MB", "hpctui/peak", "lazyslurm", "lazyslurm/peak", 1),
    ("memory", "Peak memory, 100,000 jobs", "MB", "hpctui at 100,000/peak", "limit", 200, 1),
    ("polls", "Memory after 1,000 more polls, 100 jobs", "MB", "polls/after", "before", "polls/before", 1.05),
    ("news", "A job's start to the screen, after idling, 10,000 jobs", "s", "news/start", "limit", 3, 1),
    ("news", "Its exit to the screen, after idling", "s", "news/exit", "limit", 3, 1),
    ("filter", "Filter 100,000 rows", "s", "filter/filter", "`squeue` of 10,000", "squeue/seconds", 1),
    ("filter", "Sort 100,000 rows", "s", "filter/sort", "`squeue` of 10,000", "squeue/seconds", 1),
    ("array", "Launch, pending array of 100,000", "s", "array/array seconds", "one job", "array/job seconds", 1.2),
    ("array", "Memory with that array", "MB", "array/array memory", "one job", "array/job memory", 1.2),
    ("submit", "Submit a 500-job DAG, 50 ms round trip", "s", "submit/hpctui", "`sbatch` loop", "submit/loop", 1.25),
    ("files", "Upload 10,000 files of 1 kB", "s", "many files/upload", "tar and ssh", "many files/tar up", 1.5),
    ("files", "Fetch them", "s", "many files/fetch", "tar and ssh", "many files/tar down", 1.5),
    ("files", "A second snapshot, one changed", "s", "many files/again", "rsync", "many files/rsync", 1.5),
    ("files", "Upload a file of 1 GB", "s", "one file/upload", "tar and ssh", "one file/tar up", 1.5),
    ("files", "Fetch it", "s", "one file/fetch", "tar and ssh", "one file/tar down", 1.5),
    ("files", "A second snapshot, another file changed", "s", "one file/again", "rsync", "one file/rsync", 1.5),
    ("files", "Peak memory for 1 GB", "MB", "one file/memory", "100 MB", "a tenth of it/memory", 1.2),
    ("samples", "Find 10,000 samples up to date", "s", "10,000 rows/seconds", "Snakemake", "10,000 rows/snakemake", .2),
    ("samples", "The same for 100,000", "s", "100,000 rows/seconds", "10,000", "10,000 rows/seconds", 12),
    ("samples", "Peak memory for those", "MB", "100,000 rows/memory", "10,000", "10,000 rows/memory", 12),
    ("packs", "10,000 packed no-op tasks", "s", "packs/hpctui", "`xargs -P`", "packs/xargs", 4),
    ("logs", "Open a 20 GB log", "s", "logs/huge", "small log", "logs/small", 1.2),
    ("logs", "Open a log with a 50 MB line", "s", "logs/long", "small log", "logs/small", 1.2),
    ("logs", "Most moved for either", "bytes", "logs/bytes", "limit", 1_000_000, 1),
    ("graph", "Load, check and draw 2,000 jobs", "s", "graph/large", "200 jobs", "graph/small", 12),
    ("graph", "A random DAG of 5,000 jobs", "s", "random graph/large", "500 jobs", "random graph/small", 12),
    ("graph", "Its peak memory", "MB", "random graph/large memory", "500 jobs", "random graph/small memory", 12),
    ("compose", "Slowest key in Compose, 2,000 jobs", "ms", "compose/max", "limit", 100, 1),
    ("imports", "Of Textual and asyncssh, `hpctui status` imports", "", "imports/heavy", "limit", 0, 1),
]  # fmt: skip
ROWS = list(dict.fromkeys(line[0] for line in LINES))


def needed(rows):
    """The names of the measures behind these rows."""
    figures = (figure for row, _, _, ours, _, theirs, _ in LINES if row in rows for figure in (ours, theirs))
    return {figure.partition("/")[0] for figure in figures if isinstance(figure, str)}


def table(rows, figures):
    def value(figure):
        if not isinstance(figure, str):
            return figure
        measure, _, key = figure.partition("/")
        return figures[measure][key]

    lines = ["| Row | Measure | hpctui | Against | Ratio | At most | |", "|---|---|---|---|---|---|---|"]
    for row, title, unit, ours, other, theirs, limit in LINES:
        if row in rows:
            ours, theirs = value(ours), value(theirs)
            ratio = [f"{ours / theirs:.2f}", f"{limit:g}"] if theirs else ["", ""]
            verdict = "met" if ours <= limit * theirs else "**missed**"
            cells = [f"`{row}`", title, _amount(ours, unit), f"{other}: {_amount(theirs, unit)}", *ratio, verdict]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _amount(number, unit):
    return f"{number:,.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}".strip()
