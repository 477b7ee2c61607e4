"""The shell functions with which jobs and submissions write their records."""

from importlib import resources

_FILES = resources.files(__package__)


def tracking_functions() -> str:
    """The text of track.sh, which every job sources."""
    return "\n".join(_FILES.joinpath(name).read_text("utf-8") for name in ("track.sh", "task_data.sh", "run.sh"))


def supervising_functions() -> str:
    """The text of run.sh alone, for a job that cannot see the run's folder."""
    return _FILES.joinpath("run.sh").read_text("utf-8")


def submit_functions() -> str:
    """The text of submit.sh, with which every submission batch begins."""
    return _FILES.joinpath("submit.sh").read_text("utf-8")
