"""The keys under `htcondor`, and what a job's raw submit commands say."""

import re
from typing import Annotated

from msgspec import Meta

from hpctui.model.spec import JobSpec, NativeOptions, SingleLine

NAME = "htcondor"
_COMMAND = re.compile(r"\s*(\+?[\w.]+)\s*=(.*)", re.ASCII)
_IMPLY_TRANSFER = {"transfer_input_files", "transfer_output_files", "container_image", "docker_image"}
_SYNONYMS = {
    "stdout": "output", "stderr": "error", "userlog": "log", "prio": "priority", "+jobprio": "priority",
    "notifyuser": "notify_user", "+notifyuser": "notify_user",
}  # fmt: skip
_SYNONYMS |= {f"{plus}request{what}": f"request_{what}" for plus in ("", "+") for what in ("cpus", "memory", "gpus")}


class CondorOptions(NativeOptions, frozen=True, omit_defaults=True):
    """The keys under `htcondor` in a job."""

    path_keys = ("transfer_input", "transfer_output")

    requirements: tuple[SingleLine, ...] = ()
    bid: Annotated[int, Meta(ge=0, le=2000)] | None = None
    getenv: bool = True
    transfer_input: tuple[SingleLine, ...] | None = None
    transfer_output: tuple[SingleLine, ...] | None = None
    submit_command: SingleLine = "condor_submit"
    dag_command: SingleLine = "condor_submit_dag"
    time_attribute: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")] | None = None

    @property
    def commands(self) -> dict[str, str]:
        """The last value of each raw command, by its name in lower case."""
        return dict(filter(None, map(command, self.directives)))

    @property
    def canonical_names(self) -> dict[str, str]:
        """The name of each raw command as written, by its usual name.

        If a command is given under two of its names, condor_submit silently drops one.
        """
        return {_SYNONYMS.get(usual := re.sub(r"^my\.", "+", name), usual): name for name in self.commands}

    @property
    def gets_environment(self) -> bool:
        """Whether the job gets the whole login environment. A raw `getenv` may name only some variables."""
        return self.commands.get("getenv", str(self.getenv)).lower() == "true"

    @property
    def transfers(self) -> bool:
        """Whether the job may run where it cannot see the workdir."""
        commands = self.commands
        if stated := commands.get("should_transfer_files"):
            return stated.lower() not in ("no", "false")
        listed = self.transfer_input is not None or self.transfer_output is not None
        return listed or bool(_IMPLY_TRANSFER & commands.keys())


def options_of(spec: JobSpec) -> CondorOptions:
    """Return the job's `htcondor` keys."""
    return spec.options(NAME, CondorOptions)


def command(line: str) -> tuple[str, str] | None:
    """Split `name = value` into the name in lower case and the value, or return None for any other line."""
    match = _COMMAND.fullmatch(line)
    return (match[1].lower(), match[2].strip()) if match else None
