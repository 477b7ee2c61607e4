"""Looks up a host's options in ssh_config.

`ssh -G` does the reading, as no other parser agrees with ssh on every file.
"""

import getpass
import hashlib
import os
import re
import socket
from os.path import expanduser, expandvars
from pathlib import Path

from msgspec import Struct

from hpctui.model.errors import Unreachable
from hpctui.transport.process import capture, last_stderr_lines

MAX_HOPS = 10
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<address>.+)\]|(?P<host>.*?))(?::(?P<port>\d+))?")


class HostConfig(Struct, frozen=True):
    """The options that ssh would use for one host, by their names in lower case."""

    alias: str
    options: dict[str, list[str]]

    def get(self, key: str, default: str = "") -> str:
        """Return an option's first value, or `default` if it is missing or `none`."""
        value = self.options.get(key, [default])[0]
        return default if value == "none" else value

    def enabled(self, key: str) -> bool:
        """Whether a yes-or-no option is on. A missing one is."""
        return self.get(key, "yes") not in ("no", "false")

    @property
    def hostname(self) -> str:
        """The name or address to connect to."""
        return self.get("hostname")

    @property
    def port(self) -> int:
        """The port to connect to."""
        return int(self.get("port"))

    @property
    def user(self) -> str:
        """The name to log in with."""
        return self.get("user")

    @property
    def keepalive(self) -> int:
        """The seconds between keepalive messages. Unlike ssh, we always send them, to notice a dead connection."""
        return int(self.get("serveraliveinterval", "0")) or 15

    @property
    def host_key_checking(self) -> str:
        """The policy for an unknown host key: `ask`, `yes` or `accept-new`.

        A changed key is never accepted, so `no` means `accept-new`.
        """
        value = self.get("stricthostkeychecking")
        return {"true": "yes", "false": "accept-new", "no": "accept-new"}.get(value, value)

    @property
    def agent(self) -> str:
        """The path of the ssh agent's socket, or empty text if there is none."""
        value = self.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        if re.fullmatch(r"SSH_AUTH_SOCK|\$\w+|\$\{\w+\}", value):
            return os.environ.get(value.strip("${}"), "")
        # Before 8.4, `ssh -G` leaves it unexpanded.
        return next(map(str, self.files("identityagent")), "")

    @property
    def kerberos(self) -> bool:
        """Whether ssh would try Kerberos."""
        return "yes" in (self.get("gssapiauthentication"), self.get("gssapikeyexchange"))

    @property
    def shows_banner(self) -> bool:
        """Whether ssh would show the server's banner."""
        return self.get("loglevel").upper() not in ("QUIET", "SILENT", "FATAL", "ERROR")

    def algorithms(self, key: str, supported: list[bytes]) -> list[str]:
        """Return the algorithms that an option lists, without those that are not supported."""
        return [name for name in self.get(key).split(",") if name.encode() in supported]

    def files(self, key: str) -> list[Path]:
        """Return the paths of an option that takes one file a line. `ssh -G` leaves those unexpanded."""
        names = [name for name in self.options.get(key, []) if name != "none"]
        return [Path(self.expand(expandvars(expanduser(name)))) for name in names]  # noqa: PTH111

    def file_list(self, key: str) -> list[Path]:
        """Return the paths of an option that takes several files on a line. `ssh -G` prints those without quotes."""
        return [Path(expanduser(name)) for name in re.split(r" (?=[/~])", self.get(key)) if name]  # noqa: PTH111

    def expand(self, text: str) -> str:
        """Return the text with the %-tokens of ssh_config replaced."""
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
    """Return the arguments that run ssh for a host. A name that ssh could take for an option is refused."""
    if not host or host.startswith("-"):
        raise Unreachable(f"{host!r} is not a host name")
    config = ["-F", expanduser(ssh_config)] if ssh_config else []  # noqa: PTH111
    return ["ssh", *config, *options, "--", host]


async def resolve(host: str, ssh_config: str | None, *options: str) -> HostConfig:
    """Return the options that ssh would use for a host."""
    reply = await capture(*ssh_command(host, ssh_config, "-G", "-T", *options))
    if reply.code:
        raise Unreachable(f"ssh can't look up {host}: {last_stderr_lines(reply.stderr, 2)}")
    found: dict[str, list[str]] = {}
    for line in os.fsdecode(reply.stdout).splitlines():
        key, _, value = line.partition(" ")
        found.setdefault(key, []).append(value)
    return HostConfig(host.rpartition("@")[2], found)


async def route(host: str, ssh_config: str | None) -> list[HostConfig]:
    """Return the options of each jump host in the order of their logins, and then those of the host itself."""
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
