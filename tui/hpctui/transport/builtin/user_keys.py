"""The user's keys and certificates, offered in the order that ssh would offer them."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import asyncssh
from asyncssh import SSHCertificate, SSHKey, SSHKeyPair

from hpctui.model.errors import LoginFailed
from hpctui.transport.host_config import HostConfig
from hpctui.transport.prompts import Interview

PASSPHRASE_TRIES = 3


class _FileKey(SSHKeyPair):
    """A key in a file. Its private half is read only once the server has said that it would take this key."""

    def __init__(self, public: SSHKey, unlock: Callable[[], Awaitable[SSHKey]]) -> None:
        algorithms = public.sig_algorithms
        super().__init__(public.algorithm, public.algorithm, algorithms, algorithms, public.public_data, None)
        self._unlock = unlock

    async def sign_async(self, data: bytes) -> bytes:
        """Unlock the private key, and sign the data with it."""
        return (await self._unlock()).sign(data, self.sig_algorithm)


class UserKeys:
    """The user's keys for one login. All hops share them, so that a passphrase is typed once."""

    def __init__(self, interview: Interview) -> None:
        self._interview = interview
        self._unlocked: dict[Path, SSHKey] = {}
        self._agents: list[asyncssh.SSHAgentClient] = []
        self.locked: Path | None = None
        """A key that was skipped because no passphrase was given for it."""

    async def offers(self, destination: HostConfig) -> AsyncGenerator[SSHKeyPair]:
        """Yield the keys to try on a host: first the agent's, and then those in files."""
        paths = destination.files("identityfile")
        publics = await asyncio.to_thread(lambda: {path: _public_key(path) for path in paths})
        certificates = await asyncio.to_thread(_certificates, destination)
        named = {key.public_data for key in publics.values() if key}
        agent = asyncssh.SSHAgentClient(destination.agent)
        self._agents.append(agent)
        held: Sequence[SSHKeyPair] = []
        with suppress(OSError, ValueError):
            held = await agent.get_keys() if destination.agent else []
        if destination.enabled("identitiesonly"):
            held = [pair for pair in held if _plain_data(pair) in named]
        # A server allows only so many tries, so those that ssh_config names go first.
        for pair in sorted(held, key=lambda pair: _plain_data(pair) not in named):
            for offer in _certified(pair, certificates):
                yield offer
        in_agent = {pair.public_data for pair in held}
        for path, public in publics.items():
            unlock = partial(self._unlock, destination.alias, path)
            with suppress(ValueError):
                public = public or await unlock()
            if public and public.public_data not in in_agent:
                for offer in _certified(_FileKey(public, unlock), certificates):
                    yield offer

    def close(self) -> None:
        """Close the connections to the agents."""
        for agent in self._agents:
            agent.close()

    async def _unlock(self, host: str, path: Path) -> SSHKey:
        """Return a private key, and ask for its passphrase if it has one.

        Raises ValueError for a key that can't be used, which makes asyncssh go on to the next.
        """
        if path not in self._unlocked:
            try:
                self._unlocked[path] = await asyncio.to_thread(asyncssh.read_private_key, path)
            except (OSError, ValueError) as error:
                if not str(error).startswith("Passphrase"):
                    raise ValueError(error) from error
                self._unlocked[path] = await self._decrypt(host, path)
        return self._unlocked[path]

    async def _decrypt(self, host: str, path: Path) -> SSHKey:
        for attempt in range(PASSPHRASE_TRIES):
            text = f"{'Wrong passphrase. ' if attempt else ''}Passphrase for {path}:"
            passphrase = self._interview.possible and await self._interview.ask(host, text)
            if not passphrase:
                self.locked = path
                raise ValueError("no passphrase")
            with suppress(OSError, ValueError):
                return await asyncio.to_thread(asyncssh.read_private_key, path, passphrase)
        raise LoginFailed(f"wrong passphrase for {path}")


def _public_key(path: Path) -> SSHKey | None:
    """Return the public half of a key file, or None. Most private key files show it even when they are encrypted."""
    for candidate in (path, f"{path}.pub"):
        with suppress(OSError, ValueError):
            return asyncssh.read_public_key(candidate)
    return None


def _certificates(destination: HostConfig) -> list[SSHCertificate]:
    beside = [Path(f"{path}-cert.pub") for path in destination.files("identityfile")]
    found = []
    for path in dict.fromkeys(destination.files("certificatefile") + beside):
        with suppress(OSError, ValueError):
            found.append(asyncssh.read_certificate(path))
    return found


def _plain_data(pair: SSHKeyPair) -> bytes:
    """Return a pair's public key, also if the pair is a certificate that the agent holds."""
    with suppress(ValueError):
        return asyncssh.public_key.decode_ssh_certificate(pair.public_data).key.public_data
    return pair.public_data


def _certified(pair: SSHKeyPair, certificates: list[SSHCertificate]) -> list[SSHKeyPair]:
    """Return the key with each of its certificates, and then without any."""
    offers = []
    for certificate in certificates:
        if certificate.key.public_data == pair.public_data:
            offers.append(copy.copy(pair))
            offers[-1].set_certificate(certificate)
    return [*offers, pair]
