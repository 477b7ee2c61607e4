"""All that an adapter may import. These names are public, and docs/adapters.md describes them."""

from hpctui.model.batches import batches
from hpctui.model.capacity import Ceiling, CeilingRule, ComputeNode, Forecast
from hpctui.model.errors import Inconclusive, Problem, Refused
from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus, State
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, PlannedRun, Stream
from hpctui.model.shell import Command, Exchange, Reply, quote, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec, NativeOptions, SingleLine
from hpctui.model.text import slug
from hpctui.model.units import Duration, Memory
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.native import Flag, flags, in_folder, replaced_warning, untrackable_problems
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.writer import FEEDER_NAME, ImportedScript, Parent

__all__ = [
    "ENDED", "FEEDER_NAME", "Array", "Attempt", "Cause", "Ceiling", "CeilingRule", "Command", "ComputeNode",
    "ControlAction", "DependencyKind", "Duration", "Exchange", "Flag", "Forecast", "ImportedScript", "Inconclusive",
    "IndexSet", "JobSpec", "JobStatus", "Launcher", "Listing", "Memory", "NativeOptions", "Parent", "Plan",
    "PlannedRun", "Problem", "Refused", "Replies", "Reply", "Scheduler", "ScriptDialect", "SingleLine", "Site", "State",
    "Stream", "batches", "flags", "in_folder", "quote", "quote_except", "replaced_warning", "slug",
    "untrackable_problems", "words",
]  # fmt: skip
