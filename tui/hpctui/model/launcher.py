"""The `launcher` key of a job or a site."""

from typing import Literal

from msgspec import Struct


class Launcher(Struct, frozen=True, omit_defaults=True):
    """In a file, a bare name stands for `{name: ...}`."""

    name: Literal["none", "srun", "ibrun", "aprun", "mpirun", "mpiexec", "mpiexec.hydra", "jsrun"]
    options: tuple[str, ...] = ()
    """Further words for the launcher's command line."""
