"""What ssh_config says of a host. `ssh -G` reads it, since nothing else agrees with ssh on every file."""

import getpass
import hashlib
import os
import re
import socket
from os.path import expanduser, expandvars
from pathlib import Path

from msgspec import Struct

from hpctui.model.errors import Unreachable
from hpctui.transport.process import capture, stderr_causes

MAX_HOPS = 10
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<address>.+)\]|(?P<host>.*?))(?::(?P<port>\d+))?")


class HostConfig(Struct, frozen=True):
    alias: str
    options: dict[str, list[str]]

    def get(self, key: str, default: str = "") -> str:
        value = self.options.get(key, [default])[0]
        return default if value == "none" else value

    def enabled(self, key: str) -> bool:
        return self.get(key, "yes") not in ("no", "false")

    @property
    def hostname(self) -> str:
        return self.get("hostname")

    @property
    def port(self) -> int:
        return int(self.get("port"))

    @property
    def user(self) -> str:
        return self.get("user")

    @property
    def keepalive(self) -> int:
        """Seconds between signs of life. Unlike ssh, we can't do without."""
        return int(self.get("serveraliveinterval", "0")) or 15

    @property
    def host_key_checking(self) -> str:
        """`ask`, `yes` or `accept-new`. A changed key is never accepted, so `no` means `accept-new`."""
        value = self.get("stricthostkeychecking")
        return {"true": "yes", "false": "accept-new", "no": "accept-new"}.get(value, value)

    @property
    def agent(self) -> str:
        value = self.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        if value == "SSH_AUTH_SOCK" or value.startswith("$"):
            return os.environ.get(value.strip("${}"), "")
        return "" if value == "none" else value

    def algorithms(self, key: str, supported: list[bytes]) -> list[str]:
        return [name for name in self.get(key).split(",") if name.encode() in supported]

    def files(self, key: str) -> list[Path]:
        """For the keys that take one file a line, which `ssh -G` leaves unexpanded."""
        names = [name for name in self.options.get(key, []) if name != "none"]
        return [Path(self.expand(expandvars(expanduser(name)))) for name in names]  # noqa: PTH111

    def file_list(self, key: str) -> list[Path]:
        """For the keys that take several files on a line, which `ssh -G` prints without quotes."""
        return [Path(expanduser(name)) for name in re.split(r" (?=[/~])", self.get(key)) if name]  # noqa: PTH111

    def expand(self, text: str) -> str:
        """Replaces the %-tokens of ssh_config."""
        here = socket.gethostname()
        tokens = {
            "%": "%",
            "C": hashlib.sha1(f"{here}{self.hostname}{self.port}{self.user}".encode()).hexdigest(),
            "d": str(Path.home()),
            "h": self.hostname,
            "i": str(os.getuid()),
            "j": self.get("proxyjump"),
            "k": self.get("hostkeyalias", self.alias),
            "L": here.partition(".")[0],
            "l": here,
            "n": self.alias,
            "p": str(self.port),
            "r": self.user,
            "u": getpass.getuser(),
        }
        return re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text)


def ssh_command(host: str, ssh_config: str | None, *options: str) -> list[str]:
    if not host or host.startswith("-"):
        raise Unreachable(f"{host!r} is not a host name")
    config = ["-F", expanduser(ssh_config)] if ssh_config else []  # noqa: PTH111
    return ["ssh", *config, *options, "--", host]


async def resolve(host: str, ssh_config: str | None, *options: str) -> HostConfig:
    reply = await capture(*ssh_command(host, ssh_config, "-G", "-T", *options))
    if reply.code:
        raise Unreachable(f"ssh can't look up {host}: {stderr_causes(reply.stderr, 2)}")
    found: dict[str, list[str]] = {}
    for line in os.fsdecode(reply.stdout).splitlines():
        key, _, value = line.partition(" ")
        found.setdefault(key, []).append(value)
    return HostConfig(host.rpartition("@")[2], found)


async def route(host: str, ssh_config: str | None) -> list[HostConfig]:
    """The jump hosts in the order of their logins, then the host itself."""
    hops = [await resolve(host, ssh_config)]
    while jumps := hops[0].expand(hops[0].get("proxyjump")):
        if len(hops) > MAX_HOPS:
            raise Unreachable(f"the way to {host} has more than {MAX_HOPS} jump hosts; does a ProxyJump name itself?")
        earlier, _, last = jumps.rpartition(",")
        jump = _JUMP.fullmatch(last)
        assert jump
        given = {"-l": jump["user"], "-p": jump["port"], "-J": earlier}
        options = [word for flag, value in given.items() if value for word in (flag, value)]
        hops.insert(0, await resolve(jump["address"] or jump["host"], ssh_config, *options))
    return hops
