"""Telling from the path of a job's script which run and attempt the job belongs to."""

import re

from hpctui.model.run import RUNS

_SCRIPT = re.compile(rf"(?:(.*)/)?{RUNS}/([^/]+)/try[0-9]+/scripts/([^/]+)\.(?!own\Z)\w+", re.DOTALL)


def parse_script_path(path: str) -> tuple[str, str, str] | None:
    """Return the workdir, run id and token in the path of an hpctui script, or None for any other path.

    The workdir is empty if the path is relative. A user's own script (`.own`) that has submitted itself is not ours.
    """
    match = _SCRIPT.fullmatch(path) if RUNS in path else None
    return (match[1] or "", match[2], match[3]) if match else None
