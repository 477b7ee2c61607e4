"""Finds adapters by name. Each is an entry point in the group `hpctui.schedulers`, and is imported when needed."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from hpctui.model.errors import BadInput
from hpctui.model.spec import JobSpec, NativeOptions
from hpctui.model.workflow import Workflow
from hpctui.schedulers.base import Scheduler

BUILT_IN_SCHEDULER = "local"
"""The name of the built-in scheduler. It is always offered as a cluster, and never detected."""
_ORDER = ("slurm", "htcondor", "lsf", "pbs", "torque", "gridengine", BUILT_IN_SCHEDULER)
"""The adapters that come first. A script with directives for several schedulers is read by the first of them."""
_FILE_KEYS = {*JobSpec.__struct_fields__, *Workflow.__struct_fields__}


class BrokenAdapter(BadInput):
    """Raised when an installed adapter is needed, and cannot be used."""


@cache
def _installed() -> dict[str, EntryPoint]:
    """The entry points by name. Of two with one name, ours counts."""
    found = sorted(entry_points(group="hpctui.schedulers"), key=lambda each: each.module.startswith("hpctui."))
    by_name = {each.name: each for each in found}
    return {name: by_name[name] for name in [*_ORDER, *sorted(by_name)] if name in by_name}


@cache
def _loaded(name: str) -> type[Scheduler] | str:
    """The adapter's class, or why it cannot be used."""
    if name in _FILE_KEYS:
        return "its name is a key of workflow files"
    try:
        adapter = _installed()[name].load()
        if not (inspect.isclass(adapter) and issubclass(adapter, Scheduler)):
            return "it is no subclass of Scheduler"
        if missing := [key for key in ("name", "title", "probe", "dialect", "replies") if not hasattr(adapter, key)]:
            return f"it has no {', '.join(missing)}"
        return adapter if adapter().name == name else f'its class has the name "{adapter.name}"'
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"


class _Adapters(Mapping[str, type[Scheduler]]):
    """The installed adapters. Looking one up imports it, and raises BrokenAdapter if that fails."""

    def __iter__(self) -> Iterator[str]:
        return iter(_installed())

    def __len__(self) -> int:
        return len(_installed())

    def __contains__(self, name: object) -> bool:
        return name in _installed()

    def __getitem__(self, name: str) -> type[Scheduler]:
        if name not in self:
            raise BrokenAdapter(f"the adapter for {name} is not installed here")
        if isinstance(adapter := _loaded(name), str):
            origin = _installed()[name]
            package = origin.dist.name if origin.dist else origin.module
            raise BrokenAdapter(f"the adapter {name} cannot be used: {adapter}; update or remove the package {package}")
        return adapter


class _NativeOptions(Mapping[str, type[NativeOptions] | None]):
    """The type of each scheduler's own job keys; None where its adapter is broken."""

    def __iter__(self) -> Iterator[str]:
        return (name for name in SCHEDULERS if name not in _FILE_KEYS)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in SCHEDULERS and name not in _FILE_KEYS

    def __getitem__(self, name: str) -> type[NativeOptions] | None:
        if name not in self:
            raise KeyError(name)
        with suppress(BrokenAdapter):
            return SCHEDULERS[name].options
        return None


SCHEDULERS = _Adapters()
NATIVE_OPTIONS = _NativeOptions()


def working_adapters() -> Iterator[type[Scheduler]]:
    """Yield the adapters that can be used, importing each when its turn comes."""
    return (adapter for adapter in map(_loaded, SCHEDULERS) if not isinstance(adapter, str))
