"""The `launcher` key of a job or a site."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from hpctui.model.units import Memory

_Count = Annotated[int, Meta(ge=1)]


class Launcher(Struct, frozen=True, omit_defaults=True):
    """The program that starts a job's tasks, and its options. In a file, a bare name stands for `{name: ...}`."""

    name: Literal["none", "srun", "ibrun", "aprun", "mpirun", "mpiexec", "mpiexec.hydra", "jsrun"]
    options: tuple[str, ...] = ()
    """Further words for the launcher's command line."""

    # For mpirun and mpiexec, whose flags differ from one MPI to the next.
    tasks_per_node_flag: str | None = None
    cpus_flag: str | None = None

    # For jsrun. A set is one of its resource sets.
    resource_sets: _Count | None = None
    sets_per_node: _Count | None = None
    tasks_per_set: _Count | None = None
    total_tasks: _Count | None = None
    cpus_per_set: _Count | None = None
    gpus_per_set: Annotated[int, Meta(ge=0)] | None = None
    memory_per_set: Memory | None = None
    bind: str | None = None
    distribution: str | None = None
    latency_priority: str | None = None
    stdio_mode: str | None = None
    stdin: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    app_file: str | None = None
    chdir: str | None = None
    debug: str | None = None
    exit_on_error: bool | None = None
    immediate: bool | None = None
    env: dict[str, str] = {}

    @property
    def given(self) -> dict[str, Any]:
        """The keys that are set, other than the name."""
        values = structs.asdict(self)
        return {key: value for key, value in values.items() if key != "name" and value not in (None, (), {})}

    def over(self, base: "Launcher | None") -> "Launcher":
        """Return this launcher with its unset keys taken from `base`, if both name the same program.

        So a job that names the site's launcher again keeps the site's options.
        """
        if base is None or base.name != self.name:
            return self
        return structs.replace(base, **(self.given | {"env": base.env | self.env}))
