"""All schedulers, by name."""

from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.htcondor.adapter import HTCondor
from hpctui.schedulers.local.adapter import Local
from hpctui.schedulers.lsf.adapter import Lsf
from hpctui.schedulers.pbs.pro import Pbs
from hpctui.schedulers.pbs.torque import Torque
from hpctui.schedulers.slurm.adapter import Slurm

_ADAPTERS: tuple[type[Scheduler], ...] = (
    Slurm,
    HTCondor,
    Lsf,
    Pbs,
    Torque,
    Local,
)
SCHEDULERS = {adapter.name: adapter for adapter in _ADAPTERS}
NATIVE_OPTIONS = {adapter.name: adapter.options for adapter in _ADAPTERS}
"""The type of each scheduler's own job keys, by the scheduler's name."""
BUILT_IN_SCHEDULER = Local.name
"""The name of the built-in scheduler. It is always offered as a cluster, and never detected."""
