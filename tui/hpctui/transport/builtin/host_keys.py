"""Checks a server's key against known_hosts."""

import base64
import hmac
import os
from contextlib import suppress
from pathlib import Path

import asyncssh
from asyncssh.public_key import get_certificate_algs, get_public_key_algs
from msgspec import Struct

from hpctui.model.errors import LoginFailed
from hpctui.model.shell import words
from hpctui.transport.host_config import HostConfig
from hpctui.transport.process import capture
from hpctui.transport.prompts import Interview


class _KnownHostsEntry(Struct):
    """One line of a known_hosts file."""

    marker: str
    key: asyncssh.SSHKey
    name: str
    file: Path


class HostKeys:
    """The keys that known_hosts has for one host, and any that the user accepts during the login."""

    def __init__(self, destination: HostConfig) -> None:
        self._destination = destination
        self._files = destination.file_list("userknownhostsfile")
        self._entries: list[_KnownHostsEntry] = []
        self._accepted: list[asyncssh.SSHKey] = []
        host, port = destination.hostname, destination.port
        self._name = destination.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}")

    async def load(self) -> None:
        """Read the host's entries. If there are none for its port, those for its bare name are used."""
        self._entries = await self._look_up(self._name)
        if not self._entries and self._name.startswith("["):
            self._entries = await self._look_up(self._destination.hostname)

    @property
    def trusted(self) -> list[asyncssh.SSHKey]:
        """The keys that are known or accepted for this host."""
        return self._marked("") + self._accepted

    @property
    def authorities(self) -> list[asyncssh.SSHKey]:
        """The keys that may sign this host's certificate."""
        return self._marked("@cert-authority")

    @property
    def revoked(self) -> list[asyncssh.SSHKey]:
        """The keys that must be refused."""
        return self._marked("@revoked")

    @property
    def algorithms(self) -> list[str]:
        """The host key algorithms to offer. Those that we can verify come first, as a server shows only one key."""
        certified = get_certificate_algs() if self.authorities else []
        verifiable = certified + [algorithm for key in self.trusted for algorithm in key.sig_algorithms]
        allowed = self._destination.algorithms("hostkeyalgorithms", certified + get_public_key_algs())
        return sorted(allowed, key=lambda algorithm: algorithm.encode() not in verifiable)

    async def resolve_refusal(self, key: asyncssh.SSHKey | None, reason: str, interview: Interview) -> None:
        """Prepare another try after the server could not be verified, or raise LoginFailed if none makes sense.

        `key` is the plain key that was refused, which the user may be asked to trust. It is None if something else was
        refused, such as a certificate.
        """
        host = self._destination.alias
        if key is None:
            if "revoked" in reason or not self.authorities:
                raise LoginFailed(f"can't verify {host}: {reason}")
            # As ssh does, go by the plain key when the certificate is of no use.
            self._entries = [entry for entry in self._entries if entry.marker != "@cert-authority"]
            return
        shown = f"{key.get_algorithm()} key {key.get_fingerprint()}"
        if self._accepted:
            raise LoginFailed(f"the host key of {host} has changed since it was accepted a moment ago, to {shown}")
        if old := next((entry for entry in self._entries if not entry.marker and entry.name == self._name), None):
            forget = words(["ssh-keygen", "-f", str(old.file), "-R", self._name])
            raise LoginFailed(
                f"the host key of {host} has changed, to {shown}; if its administrators confirm that, run `{forget}`"
            )
        checking = self._destination.host_key_checking
        if checking == "yes":
            raise LoginFailed(f"the host key of {host} is unknown, and StrictHostKeyChecking forbids adding it")
        if checking != "accept-new":
            await interview.trust(host, f"{self._name} is not a known host. It shows the\n{shown}\nTrust it?")
        self._accepted.append(key)
        # As with ssh, a file that can't be written only means being asked again.
        with suppress(OSError):
            self._remember(key)

    def _marked(self, marker: str) -> list[asyncssh.SSHKey]:
        return [entry.key for entry in self._entries if entry.marker == marker]

    async def _look_up(self, name: str) -> list[_KnownHostsEntry]:
        entries = []
        for file in self._files + self._destination.file_list("globalknownhostsfile"):
            if not os.access(file, os.R_OK):
                continue
            for line in (await capture("ssh-keygen", "-F", name, "-f", str(file))).text.splitlines():
                fields = line.split()
                if fields and not fields[0].startswith("#"):
                    marker = fields.pop(0) if fields[0].startswith("@") else ""
                    with suppress(ValueError):
                        entries.append(
                            _KnownHostsEntry(marker, asyncssh.import_public_key(" ".join(fields[1:3])), name, file)
                        )
        return entries

    def _remember(self, key: asyncssh.SSHKey) -> None:
        name = self._name.encode()
        if self._destination.enabled("hashknownhosts"):
            salt = os.urandom(20)
            name = b"|1|%s|%s" % (base64.b64encode(salt), base64.b64encode(hmac.digest(salt, name, "sha1")))
        for path in self._files[:1]:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(0)
                gap = b"" if file.read()[-1:] in (b"", b"\n") else b"\n"
                file.write(gap + name + b" " + key.export_public_key())
