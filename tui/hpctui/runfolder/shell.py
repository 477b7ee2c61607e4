"""The shell functions with which jobs and submissions write their records."""

from functools import cache
from importlib import resources

from hpctui.model.run import Plan


@cache
def _text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def tracking_functions(plan: Plan) -> str:
    """The text of track.sh, which every job of a plan sources, with the parts that its jobs need."""
    names = ["track.sh", "task_data.sh", "run.sh", "sample.sh"]
    specs = [plan.task_spec(attempt) for attempt in plan.attempts]
    names += ["stamps.sh", "results.sh"] * any(spec.reads or spec.creates for spec in specs)
    names += ["clock.sh", "tries.sh"] * any(spec.counts_tries for spec in specs)
    names += ["pack.sh"] * any(attempt.pack_size for attempt in plan.attempts)
    return "\n".join(map(_text, names))


def supervising_functions(*, clock: bool = False) -> str:
    """The text of run.sh, with clock.sh if that is wanted, for a job that cannot see the run's folder."""
    return _text("run.sh") + _text("clock.sh") * clock


def feeding_functions() -> str:
    """The text of feed.sh, which goes after that of submit.sh."""
    return _text("feed.sh")


def result_stamp_functions() -> str:
    """The text of stamps.sh alone, for comparing files with the records of results."""
    return _text("stamps.sh")


def submit_functions() -> str:
    """The text of submit.sh, with which every submission batch begins."""
    return _text("submit.sh")
