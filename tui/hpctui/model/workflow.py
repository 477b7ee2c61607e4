"""A workflow: named jobs and the dependencies between them."""

import posixpath
from collections.abc import Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from msgspec import Struct, structs

from hpctui.model.paths import is_within
from hpctui.model.request import NAME_KEYS
from hpctui.model.spec import WORK_KEYS, JobSpec, SingleLine
from hpctui.model.task_files import TaskFiles

MAX_JOBS = 10_000
_ADDITIVE = ("setup", "directives")
_UNSET = structs.asdict(JobSpec())
TRANSFER_KEYS = ("snapshot", "upload", "ignore", "share", "download")
"""The keys of a workflow that say which files go to the cluster, and which come back."""


class Workflow(Struct, frozen=True, omit_defaults=True, kw_only=True, dict=True):
    """The contents of a workflow file: its jobs, their defaults, and the files to transfer."""

    name: SingleLine
    cluster: SingleLine | None = None
    workdir: SingleLine | None = None
    snapshot: bool | None = None
    upload: tuple[SingleLine, ...] | None = None
    ignore: tuple[SingleLine, ...] = ()
    share: tuple[SingleLine, ...] = ()
    download: tuple[SingleLine, ...] = ()
    defaults: JobSpec = JobSpec()
    jobs: dict[str, JobSpec]

    # The reader fills these in; they are not keys of the file.
    folder: str = ""
    """Where the file is on the user's machine: `upload`, `download` and `script` are relative to it."""
    file: str = ""
    """The file's name in that folder; empty if the workflow came from no file."""
    outdated_file: str = ""
    """If the workflow came from edits that were not saved: a checksum of the text that the file had without them."""
    scripts: dict[str, str] = {}
    """The text of each native script that a job's `script` names."""

    @property
    def wants_own_folder(self) -> bool:
        """Whether a new run gets a folder of its own: by `snapshot`, or else if it uploads and shares nothing.

        A workflow that names a workdir, or what it creates, counts on the files of other runs.
        """
        if self.snapshot is not None:
            return self.snapshot
        return bool(self.upload and not self.workdir and not self.tracks_results)

    @property
    def verbatim_for(self) -> str:
        """The scheduler that gets the workflow's file as it is, or ""."""
        first = next(iter(self.jobs.values()), None)
        return first.verbatim.scheduler if first and first.verbatim else ""

    @property
    def verbatim_file(self) -> str:
        """The name of that file, which is its only script."""
        return next(iter(self.scripts))

    @cached_property
    def tracks_results(self) -> bool:
        """Whether any job says what it creates."""
        return any(job.creates for job in (self.defaults, *self.jobs.values()))

    @property
    def upload_paths(self) -> tuple[str, ...]:
        """The paths and patterns to upload. With `snapshot: true` and no `upload`, that is the file's whole folder."""
        return (".",) * bool(self.snapshot) if self.upload is None else self.upload

    @cached_property
    def top_priority(self) -> int:
        """The highest priority of any job, and at least 0."""
        varying = (text for job in self.jobs.values() for text in job.fillings(job.varying.get("priority", "0")))
        return max(0, *(job.priority or 0 for job in self.jobs.values()), *(int(float(text)) for text in varying))

    @cached_property
    def task_files(self) -> dict[str, TaskFiles]:
        """The files of each job's tasks, by the job's name."""
        return {name: TaskFiles(job, self.scripts.get(job.script or "", "")) for name, job in self.jobs.items()}

    def order(self) -> list[str]:
        """Return the jobs' names, each after its parents."""
        parents = {name: [parent for _, parent in job.parents] for name, job in self.jobs.items()}
        sorter = TopologicalSorter[str](dict.fromkeys(self.jobs, ()))  # so that ties keep the file's order
        for name in self.jobs:
            sorter.add(name, *parents[name])
        return list(sorter.static_order())

    def with_defaults(self, *layers: JobSpec) -> "Workflow":
        """Return the workflow with defaults applied to each job: first `layers`, then its own `defaults`."""
        base = layered(*layers, self.defaults)
        jobs = {name: _with_literal_names(layered(base, job)) for name, job in self.jobs.items()}
        return structs.replace(self, defaults=JobSpec(), jobs=jobs)


def _with_literal_names(job: JobSpec) -> JobSpec:
    """Take a queue, account or QOS as it is written, if none of its variables is a parameter of the job."""
    names: dict[str, Any] = {
        key: text for key, text in job.varying.items() if key in NAME_KEYS and not (job.indices and job.varies(text))
    }
    return (
        structs.replace(job, **names, varying={key: job.varying[key] for key in job.varying if key not in names})
        if names
        else job
    )


def layered(*layers: JobSpec) -> JobSpec:
    """Merge specs, with later ones overriding earlier ones.

    Mappings merge and lists replace, but `setup` and `directives` add up.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        given = {key: value for key, value in structs.asdict(layer).items() if value != _UNSET[key]}
        if given.keys() & WORK_KEYS:
            replaced = WORK_KEYS if layer.command else (*WORK_KEYS, "args")  # default `args` go to a `command` only
            merged = {key: value for key, value in merged.items() if key not in replaced}
        for note, keys in (("varying", given), ("globs", layer.sweep)):  # a later layer's plain value replaces these
            if note in merged:
                merged[note] = {key: text for key, text in merged[note].items() if key not in keys}
        merged = _merge({key: value for key, value in merged.items() if key not in layer.varying}, given)
    return JobSpec(**merged)


def _merge(base: Mapping[str, Any], over: Mapping[str, Any], *, schema_keys: bool = True) -> dict[str, Any]:
    """Merge two mappings deeply. `schema_keys` is false where the user chose the keys, so `setup` is just a name."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            under = base[key] if isinstance(base.get(key), dict) else {}
            value = _merge(under, value, schema_keys=key not in ("args", "env", "sweep", "globs", "metrics"))
        elif schema_keys and key in _ADDITIVE and isinstance(value, list | tuple):
            value = type(value)([*base.get(key, ()), *value])
        merged[key] = value
    return merged


def is_shared(workflow: Workflow, path: str) -> bool:
    """Whether a relative path is, or lies in, one that is listed in `share`."""
    return any(is_within(posixpath.normpath(path), posixpath.normpath(each)) for each in workflow.share)
