"""What a job asks for. These structs are also the schema of a job in a workflow file."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, Struct, convert, structs

from hpctui.model.indices import Array, IndexSet
from hpctui.model.launcher import Launcher
from hpctui.model.shell import variables_in, with_values
from hpctui.model.units import Duration, Gpus, Memory

Count = Annotated[int, Meta(ge=1)]
SingleLine = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]*\Z")]
"""Text that may end up in a directive, where a line break would start another."""
Args = dict[str, str | bool | tuple[str, ...]]

WORK_KEYS = ("run", "command", "steps", "each", "script")
"""The keys that say what a job runs. A job has exactly one of them."""
INDEX_VARIABLE = "HPCTUI_INDEX"
_NO_LOGS = ("none", "/dev/null", "false", "no", "off")


class DependencyKind(StrEnum):
    """A kind of dependency; its value is the key in a workflow file."""

    OK = "after"
    ANY = "after_any"
    FAILED = "after_failed"
    EACH = "after_each"


class Step(Struct, frozen=True, omit_defaults=True):
    """One of several programs that run side by side in an allocation."""

    command: tuple[str, ...]
    args: Args = {}
    tasks: Count = 1


class NativeOptions(Struct, frozen=True, omit_defaults=True):
    """The keys under a scheduler's name. An adapter with more keys extends this."""

    path_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that hold lists of paths, in which parameters are replaced."""

    directives: tuple[SingleLine, ...] = ()


OptionsType = TypeVar("OptionsType", bound=NativeOptions)


class JobSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What one job runs and asks for, or a layer of defaults for that.

    A field at its default value is unset, and takes its value from an earlier layer.
    """

    run: str | None = None
    command: tuple[str, ...] = ()
    args: Args | tuple[str, ...] = {}
    """The arguments of `command` or `script`: options by name, or a list of words."""
    steps: tuple[Step, ...] = ()
    each: tuple[str, ...] = ()
    script: SingleLine | None = None
    script_on_cluster: str | None = None
    """The absolute path of the script on the cluster, where that is known. Not a key of a file."""
    repeats: str | None = None
    """Which outside job this one repeats. Not a key of a file."""

    time: Duration | None = None
    memory: Memory | None = None
    nodes: Count | None = None
    tasks: Count | None = None
    tasks_per_node: Count | None = None
    cpus: Count | None = None
    gpus: Gpus | None = None

    queue: SingleLine | None = None
    account: SingleLine | None = None
    qos: SingleLine | None = None
    priority: int | None = None
    email: SingleLine | None = None
    email_on: tuple[Literal["begin", "end", "fail"], ...] | None = None
    hold: bool | None = None

    array: Array | None = None
    whole_array: Array | None = None
    """The array that the tasks see in the scheduler's variables, if `array` is only part of it. Not a key of a file."""
    replicates: Count | None = None
    sweep: dict[str, tuple[str, ...]] = {}

    after: tuple[str, ...] = ()
    after_any: tuple[str, ...] = ()
    after_failed: tuple[str, ...] = ()
    after_each: tuple[str, ...] = ()

    env: dict[str, str] = {}
    modules: tuple[SingleLine, ...] | None = None
    setup: tuple[str, ...] = ()
    cwd: SingleLine | None = None
    logs: SingleLine | None = None
    launcher: Launcher | None = None

    native: dict[str, dict[str, Any]] = {}
    """Scheduler name to the native keys that were given. In a file they stand directly in the job."""

    @property
    def parents(self) -> Iterator[tuple[DependencyKind, str]]:
        """The job's dependencies, each as its kind and the parent's name."""
        return ((kind, parent) for kind in DependencyKind for parent in getattr(self, kind))

    @property
    def indices(self) -> IndexSet | None:
        """The indices of an array's tasks, or None. `replicates`, `each` and `sweep` count from 1."""
        if self.array:
            return self.array.indices
        size = math.prod(map(len, self.sweep.values())) if self.sweep else self.replicates or len(self.each)
        return IndexSet([(1, size)]) if size else None

    @property
    def throttle(self) -> int | None:
        """How many of the array's tasks may run at once, or None for no limit."""
        return self.array.throttle if self.array else None

    @property
    def mail_events(self) -> tuple[str, ...]:
        """The events that send mail. With an address and no `email_on`, they are the end and a failure."""
        if self.email_on is None:
            return ("end", "fail") if self.email else ()
        return self.email_on

    @property
    def keeps_logs(self) -> bool:
        """Whether the job's output is written to log files."""
        return (self.logs or "").lower() not in _NO_LOGS

    def without(self, other: "JobSpec") -> "JobSpec":
        """Return this spec without the values and native directives that `other` also has."""
        given = {key: value for key, value in structs.asdict(self).items() if value != getattr(other, key)}
        given["native"] = {
            name: {
                key: _without_shared_directives(key, value, other.native.get(name, {}))
                for key, value in options.items()
            }
            for name, options in self.native.items()
        }
        return JobSpec(**given)

    @property
    def given_keys(self) -> set[str]:
        """The keys that have a single value, such as `time`, and are set."""
        return {key for key, value in structs.asdict(self).items() if isinstance(value, int | str)}

    def with_directives(self, scheduler: str, directives: Iterable[str]) -> "JobSpec":
        """Return this spec with these native directives in place of those that it has for the scheduler."""
        options = self.native.get(scheduler, {}) | {"directives": list(directives)}
        return structs.replace(self, native=self.native | {scheduler: options})

    def options(self, scheduler: str, kind: type[OptionsType]) -> OptionsType:
        """Return the job's native keys for a scheduler, as that scheduler's options struct."""
        return convert(self.native.get(scheduler, {}), kind)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the parameters, which have a value of their own in each task."""
        return list(self.sweep)

    @property
    def variable_names(self) -> list[str]:
        """The names that are replaced in the job's words and paths: its parameters, and the task's index."""
        return [INDEX_VARIABLE, *self.parameter_names]

    def varies(self, text: str) -> bool:
        """Whether the text differs from task to task, as it names a parameter or the index."""
        return any(name in self.variable_names for name in variables_in(text))

    def filled(self, text: str, index: int) -> str:
        """Return the text with the parameters and the index of one task in it."""
        return with_values(text, self.parameters(index) | {INDEX_VARIABLE: str(index)})

    def fillings(self, text: str) -> list[str]:
        """Return the text with each combination of the parameters that it names. The index is left as it is written."""
        names = [name for name in self.parameter_names if name in variables_in(text)]
        combinations = dict.fromkeys(self.parameter_values(names).values()) if names else [()]
        return [with_values(text, dict(zip(names, values, strict=True))) for values in combinations]

    def parameter_values(self, names: Sequence[str]) -> dict[int, tuple[str, ...]]:
        """Return each task's values of these parameters, by its index."""
        places = [self.parameter_names.index(name) for name in names]
        rows = enumerate(itertools.product(*self.sweep.values()), 1)
        return {index: tuple(row[place] for place in places) for index, row in rows}

    def sweep_strides(self) -> dict[str, int]:
        """Return, for each sweep parameter, how many tasks in a row share a value. The last one changes fastest."""
        sizes = [len(values) for values in self.sweep.values()]
        return {name: math.prod(sizes[at + 1 :]) for at, name in enumerate(self.sweep)}

    def parameters(self, index: int) -> dict[str, str]:
        """Return the value of each sweep parameter in the task with this index."""
        return {
            name: self.sweep[name][(index - 1) // stride % len(self.sweep[name])]
            for name, stride in self.sweep_strides().items()
        }


def _without_shared_directives(key: str, value: Any, other: dict[str, Any]) -> Any:
    return [line for line in value if line not in other.get(key, ())] if key == "directives" else value
