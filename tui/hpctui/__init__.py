"""Compose, submit, watch and repair batch jobs. Only what this file exports is public; every module is internal.

docs/python.md describes these names. Each is imported when it is first used, so that `import hpctui` stays cheap.
"""

import importlib

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from hpctui.api.blocking import Cluster, Job, JobSet, Run, connect
    from hpctui.api.cluster import AsyncCluster, connect_async
    from hpctui.api.jobs import AsyncJob, AsyncJobSet, AsyncRun
    from hpctui.api.waiting import WaitResult
    from hpctui.api.workflows import Rendering, graph, import_script, render, schema
    from hpctui.model.errors import (
        BadInput,
        Error,
        Inconclusive,
        Interrupted,
        LoginFailed,
        NotSubmitted,
        Refused,
        TimedOut,
        Unreachable,
    )
    from hpctui.model.job import State
else:

    def __getattr__(name):
        for module in _MODULES if name in __all__ else ():
            if value := getattr(importlib.import_module(f"hpctui.{module}"), name, None):
                return value
        raise AttributeError(f"module 'hpctui' has no attribute {name!r}")

    def __dir__():
        return __all__


__version__ = "0.1.0"
__all__ = [
    "AsyncCluster", "AsyncJob", "AsyncJobSet", "AsyncRun", "BadInput", "Cluster", "Error", "Inconclusive",
    "Interrupted", "Job", "JobSet", "LoginFailed", "NotSubmitted", "Refused", "Rendering", "Run", "State", "TimedOut",
    "Unreachable", "WaitResult", "__version__", "connect", "connect_async", "graph", "import_script", "render",
    "schema",
]  # fmt: skip
_MODULES = ("model.errors", "model.job", "api.workflows", "api.jobs", "api.cluster", "api.blocking")
