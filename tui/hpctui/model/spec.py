"""What a job asks for. These structs are also the schema of a job in a workflow file."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, Struct, convert, structs

from hpctui.model.indices import ONLY_TASK, Array, IndexSet
from hpctui.model.launcher import Launcher
from hpctui.model.retry import Checkpoint, Retry
from hpctui.model.sheet import Sheet
from hpctui.model.shell import variables_in, with_values
from hpctui.model.units import Duration, Gpus, Memory

Count = Annotated[int, Meta(ge=1)]
SingleLine = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]*\Z")]
"""Text that may end up in a directive, where a line break would start another."""
Args = dict[str, str | bool | tuple[str, ...]]

WORK_KEYS = ("run", "command", "steps", "each", "script")
"""The keys that say what a job runs. A job has exactly one of them."""
INDEX_VARIABLE = "HPCTUI_INDEX"
NONE_WORDS = ("none", "false", "no", "off")
_TEXT_KEYS = "run command steps each args label reads creates modules setup cwd logs container conda native".split()


class DependencyKind(StrEnum):
    """A kind of dependency; its value is the key in a workflow file."""

    OK = "after"
    ANY = "after_any"
    FAILED = "after_failed"
    EACH = "after_each"


_DEPENDENCY_KINDS = tuple(DependencyKind)  # going through an enum itself is slow


class Step(Struct, frozen=True, omit_defaults=True):
    """One of several programs that run side by side in an allocation."""

    command: tuple[str, ...]
    args: Args = {}
    tasks: Count = 1


class Pack(Struct, frozen=True, omit_defaults=True):
    """How many of a job's tasks share one allocation, and how many of those run at once."""

    tasks: Count
    at_once: Count = 1


class Glob(Struct, frozen=True):
    """The values of a sweep parameter, as a pattern for files on the cluster."""

    glob: SingleLine


class Verbatim(Struct, frozen=True, omit_defaults=True):
    """What is known of a job in a file that its scheduler gets as it is. No script of hpctui's runs around it."""

    scheduler: str
    node: str = ""
    """Its name in the file, if that is a DAG."""
    done_in: str = ""
    """The scheduler's own file that says that it was done before."""
    tasks: tuple[str, ...] = ()
    """The item of the file's list that each task stands for."""
    numbering: str = ""
    """How the scheduler is to work out a task's index, if that is not its own."""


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
    verbatim: Verbatim | None = None
    """Set if `script` goes to the scheduler as it is. Not a key of a file."""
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

    retry: Retry | None = None
    checkpoint: Checkpoint | None = None
    tried: str = ""
    """The causes of the tries before this attempt, if hpctui itself submitted it as a retry. Not a key of a file."""

    array: Array | None = None
    whole_array: Array | None = None
    """The array that the tasks see in the scheduler's variables, if `array` is only part of it. Not a key of a file."""
    replicates: Count | None = None
    sweep: dict[str, tuple[str, ...]] = {}
    globs: dict[str, str] = {}
    """The pattern of each sweep parameter that has one. Until a cluster has matched it, it is also the one value."""
    table: SingleLine | tuple[dict[str, str], ...] | None = None
    sheet: Sheet | None = None
    """The cells of `table`. Not a key of a file, and neither is `globs`."""
    label: SingleLine | None = None
    max_parallel: Count | None = None
    pack: Pack | None = None
    varying: dict[str, str] = {}
    """The resources that name a parameter, as they were written. In a file they stand under their own keys."""

    reads: tuple[SingleLine, ...] = ()
    creates: tuple[SingleLine, ...] = ()
    metrics: dict[str, str] = {}

    after: tuple[str, ...] = ()
    after_any: tuple[str, ...] = ()
    after_failed: tuple[str, ...] = ()
    after_each: tuple[str, ...] = ()

    env: dict[str, str] = {}
    modules: tuple[SingleLine, ...] | None = None
    setup: tuple[str, ...] = ()
    cwd: SingleLine | None = None
    logs: SingleLine | None = None
    container: SingleLine | None = None
    conda: SingleLine | None = None
    launcher: Launcher | None = None

    native: dict[str, dict[str, Any]] = {}
    """Scheduler name to the native keys that were given. In a file they stand directly in the job."""

    @property
    def parents(self) -> Iterator[tuple[DependencyKind, str]]:
        """The job's dependencies, each as its kind and the parent's name."""
        return ((kind, parent) for kind in _DEPENDENCY_KINDS for parent in getattr(self, kind))

    @property
    def indices(self) -> IndexSet | None:
        """The indices of an array's tasks, or None. All but those of `array` count from 1."""
        if self.array:
            return self.array.indices
        size = self.replicates or len(self.each)
        if self.sweep or self.sheet:
            size = math.prod(map(len, self.sweep.values())) * (len(self.sheet) if self.sheet else 1)
        return IndexSet([(1, size)]) if size else None

    @property
    def task_indices(self) -> IndexSet:
        """The indices of its tasks. A job that is not an array has `ONLY_TASK`."""
        return self.indices or ONLY_TASK

    @property
    def throttle(self) -> int | None:
        """How many of the array's tasks may run at once, or None for no limit."""
        limits = [self.array and self.array.throttle, self.indices and self.max_parallel]
        return min((limit for limit in limits if isinstance(limit, int)), default=None)

    @property
    def checkpoints(self) -> Checkpoint | None:
        """The job's `checkpoint`. `none` turns off one from the defaults."""
        return self.checkpoint if self.checkpoint and self.checkpoint.signal != "none" else None

    @property
    def counts_tries(self) -> bool:
        """Whether the job has rules for its tasks' tries, even if only that there is no second."""
        return bool(self.retry or self.checkpoints)

    @property
    def starts_again(self) -> bool:
        """Whether its tasks may get another try by themselves."""
        return bool((self.retry and self.retry.times) or self.checkpoints)

    @property
    def image(self) -> str | None:
        """The container to run in. `none` turns off one from the defaults."""
        return None if (self.container or "").lower() in NONE_WORDS else self.container

    @property
    def conda_environment(self) -> str | None:
        """The conda environment to activate. `none` turns off one from the defaults."""
        return None if (self.conda or "").lower() in NONE_WORDS else self.conda

    @property
    def mail_events(self) -> tuple[str, ...]:
        """The events that send mail. With an address and no `email_on`, they are the end and a failure."""
        if self.email_on is None:
            return ("end", "fail") if self.email else ()
        return self.email_on

    @property
    def keeps_logs(self) -> bool:
        """Whether the job's output is written to log files."""
        return (self.logs or "").lower() not in (*NONE_WORDS, "/dev/null")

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
        return {key for key, value in structs.asdict(self).items() if isinstance(value, int | str)} - {"tried"}

    def with_directives(self, scheduler: str, directives: Iterable[str]) -> "JobSpec":
        """Return this spec with these native directives in place of those that it has for the scheduler."""
        options = self.native.get(scheduler, {}) | {"directives": list(directives)}
        return structs.replace(self, native=self.native | {scheduler: options})

    def options(self, scheduler: str, kind: type[OptionsType]) -> OptionsType:
        """Return the job's native keys for a scheduler, as that scheduler's options struct."""
        return convert(self.native.get(scheduler, {}), kind)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the parameters, which have a value of their own in each task: a table's, and then a sweep's."""
        return [*(self.sheet.columns if self.sheet else ()), *self.sweep]

    @property
    def identifying_names(self) -> list[str]:
        """The parameters that tell the tasks apart: all but those that only resources use."""
        in_resources = {name for text in self.varying.values() for name in variables_in(text)}
        if in_resources:
            in_resources -= {name for text in self.texts for name in variables_in(text)}
        return [name for name in self.parameter_names if name not in in_resources] or self.parameter_names

    @property
    def variable_names(self) -> list[str]:
        """The names that are replaced in the job's words and paths: its parameters, and the task's index."""
        return [INDEX_VARIABLE, *self.parameter_names]

    @property
    def texts(self) -> Iterator[str]:
        """All the text in which the job may use a parameter, other than its resources and its `script`."""
        return _texts([getattr(self, key) for key in _TEXT_KEYS])

    def varies(self, text: str) -> bool:
        """Whether the text differs from task to task, as it names a parameter or the index."""
        return any(name in self.variable_names for name in variables_in(text))

    def filled(self, text: str, index: int) -> str:
        """Return the text with the parameters and the index of one task in it."""
        return with_values(text, self.parameters(index) | {INDEX_VARIABLE: str(index)})

    def each_filled(self, text: str) -> list[str]:
        """Return the text as each task has it, in the order of the indices."""
        names = [name for name in dict.fromkeys(variables_in(text)) if name in self.variable_names]
        if not names:
            return [text] * len(self.task_indices)
        places = {name: f"\0{at}\1" for at, name in enumerate(names)}
        form = with_values(text, places).translate({123: "{{", 125: "}}", 0: "{", 1: "}"})
        return list(map(form.format, *map(self.column, names)))

    def fillings(self, text: str) -> list[str]:
        """Return the distinct texts that the tasks make of this one."""
        return list(dict.fromkeys(self.each_filled(text))) if self.varies(text) else [text]

    def column(self, name: str) -> Sequence[str]:
        """Return each task's value of a parameter, or its index, in the order of the indices."""
        if name == INDEX_VARIABLE:
            return list(map(str, self.task_indices))
        values, stride = self._values(name), self.strides()[name]
        once = values if stride == 1 else [value for value in values for _ in range(stride)]
        return list(once) * (len(self.task_indices) // len(once))

    def parameter_values(self, names: Sequence[str]) -> dict[int, tuple[str, ...]]:
        """Return each task's values of these parameters, by its index."""
        return dict(enumerate(zip(*map(self.column, names), strict=True), 1))

    def strides(self) -> dict[str, int]:
        """Return, for each parameter, how many tasks in a row share a value. A sweep's last changes fastest."""
        sizes = [len(values) for values in self.sweep.values()]
        in_sweep = {name: math.prod(sizes[at + 1 :]) for at, name in enumerate(self.sweep)}
        return dict.fromkeys(self.sheet.columns if self.sheet else (), math.prod(sizes)) | in_sweep

    def parameters(self, index: int) -> dict[str, str]:
        """Return the value of each parameter in the task with this index."""
        strides = self.strides().items()
        return {name: (values := self._values(name))[(index - 1) // stride % len(values)] for name, stride in strides}

    def place(self, position: int) -> str:
        """Return where a task's values were written, for a message. Positions count from 0."""
        if self.sheet:
            return self.sheet.place(position // math.prod(map(len, self.sweep.values())))
        return f"task {list(self.task_indices)[position]}"

    def _values(self, name: str) -> tuple[str, ...]:
        return self.sweep[name] if name in self.sweep or not self.sheet else self.sheet.columns[name]


def _texts(value: object) -> Iterator[str]:
    """Yield every text in a value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct | dict | list | tuple):
        inner = structs.astuple(value) if isinstance(value, Struct) else value
        for each in inner.values() if isinstance(inner, dict) else inner:
            yield from _texts(each)


def _without_shared_directives(key: str, value: Any, other: dict[str, Any]) -> Any:
    return [line for line in value if line not in other.get(key, ())] if key == "directives" else value
