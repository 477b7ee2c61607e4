"""Logs in to each hop in turn, since asyncssh's own ProxyJump can't ask questions on a jump host."""

import os
import socket
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing, closing
from typing import Any

import asyncssh
from asyncssh import SSHClientConnection, SSHKey, SSHKeyPair
from asyncssh.public_key import get_certificate_algs, get_public_key_algs

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.text import printable
from hpctui.transport.askpass import AskpassProgram
from hpctui.transport.builtin.host_keys import HostKeys
from hpctui.transport.builtin.sessions import BuiltinLogin, hang_up
from hpctui.transport.builtin.user_keys import UserKeys
from hpctui.transport.host_config import HostConfig
from hpctui.transport.login import KerberosWanted
from hpctui.transport.prompts import Interview

CONNECT_TIMEOUT = 20
_METHODS = "gssapi-with-mic,publickey,keyboard-interactive,password"
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


async def log_in(hops: Sequence[HostConfig], interview: Interview) -> BuiltinLogin:
    """Log in to the last of these hosts, through those before it."""
    async with AsyncExitStack() as cleanup:
        connection = None
        with closing(UserKeys(interview)) as user_keys:
            for hop in hops:
                connection = await _Hop(hop, connection, interview, user_keys).connect(cleanup)
                cleanup.push_async_callback(hang_up, connection)
        assert connection
        return BuiltinLogin(connection, hops[-1], cleanup.pop_all())


class _Authenticator(asyncssh.SSHClient):
    """Answers one server's challenges. Each method is tried once, since failures can lock an account."""

    def __init__(
        self, destination: HostConfig, host_keys: HostKeys, interview: Interview, keys: AsyncGenerator[SSHKeyPair]
    ) -> None:
        self.refused_key: SSHKey | None = None
        self.authenticating = False
        self._destination = destination
        self._host_keys = host_keys
        self._interview = interview
        self._keys = keys
        self._tried: set[str] = set()
        self._last_key: SSHKeyPair | None = None
        self._kerberos_offered = False

    @property
    def wants_kerberos(self) -> bool:
        """Whether ssh would have tried Kerberos here, and the user has not been put to any trouble yet."""
        return self._kerberos_offered and self._destination.kerberos and not self._tried

    def connection_made(self, conn: SSHClientConnection) -> None:
        # asyncssh has no callback that tells which methods a server offers.
        conn.gss_mic_auth_requested = self._decline_kerberos  # type: ignore[method-assign]

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        # The user can't be asked here: asyncssh does not await this method, and would take a coroutine for a yes.
        self.refused_key = None if key in self._host_keys.trusted else key
        return self.refused_key is None

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        return key in self._host_keys.authorities

    def begin_auth(self, username: str) -> None:
        self.authenticating = True
        self._interview.authentication_began()

    def auth_banner_received(self, msg: str, lang: str) -> None:
        if self._destination.shows_banner:
            self._interview.tell(self._destination.alias, msg)

    def auth_completed(self) -> None:
        self._interview.authentication_ended()
        if self._last_key and self._last_key.algorithm.startswith(b"sk-"):  # A security key, which wants a touch.
            self._interview.note_person()

    async def public_key_auth_requested(self) -> SSHKeyPair | None:
        self._last_key = await anext(self._keys, None)
        return self._last_key

    async def password_auth_requested(self) -> str | None:
        if not self._first_try("password"):
            return None
        destination = self._destination
        return await self._interview.ask(destination.alias, f"Password for {destination.user}@{destination.hostname}:")

    def kbdint_auth_requested(self) -> str | None:
        return "" if self._first_try("keyboard-interactive") else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str]:
        preamble = "".join(f"{text.strip()}\n" for text in (name, instructions) if text.strip())
        if not prompts:
            self._interview.tell(self._destination.alias, preamble)
        answers = []
        for prompt, echo in prompts:
            text, preamble = preamble + prompt, ""
            answers.append(await self._interview.ask(self._destination.alias, text, secret=not echo))
        return answers

    def _first_try(self, method: str) -> bool:
        """Whether to start a method that needs a person. Merely starting it may send a push."""
        first = method not in self._tried
        self._tried.add(method)
        self._interview.note_person()
        return first and self._interview.attended

    def _decline_kerberos(self) -> bool:
        self._kerberos_offered = True
        return False


class _Hop:
    """The login to one host on the route, through the connection to the host before it."""

    def __init__(
        self, destination: HostConfig, tunnel: SSHClientConnection | None, interview: Interview, user_keys: UserKeys
    ) -> None:
        self._destination = destination
        self._tunnel = tunnel
        self._interview = interview
        self._user_keys = user_keys
        self._host_keys = HostKeys(destination)

    async def connect(self, cleanup: AsyncExitStack) -> SSHClientConnection:
        """Connect and log in, and try again after an unknown host key has been accepted."""
        await self._host_keys.load()
        while True:
            async with aclosing(self._user_keys.offers(self._destination)) as keys, AsyncExitStack() as attempt:
                client = _Authenticator(self._destination, self._host_keys, self._interview, keys)
                proxy = None
                try:
                    async with self._interview.deadline(self._timeout):
                        proxy, wire = await self._start_proxy(attempt)
                        connection = await asyncssh.connect(sock=wire, **self._options(client))
                except asyncssh.HostKeyNotVerifiable as error:
                    reason = error.reason
                except (OSError, ValueError, asyncssh.Error) as error:
                    cause = await proxy.failure() if proxy and not client.authenticating else None
                    raise cause or self._explain(error, client) from error
                else:
                    cleanup.push_async_callback(attempt.pop_all().aclose)
                    return connection
            await self._host_keys.resolve_refusal(client.refused_key, reason, self._interview)

    @property
    def _timeout(self) -> int:
        return int(self._destination.get("connecttimeout", "0")) or CONNECT_TIMEOUT

    @property
    def _signature_algorithms(self) -> list[str]:
        supported = get_certificate_algs() + get_public_key_algs()
        keys = ("pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes")  # OpenSSH 8.5 renamed it.
        return [name for key in keys for name in self._destination.algorithms(key, supported)]

    async def _start_proxy(self, cleanup: AsyncExitStack) -> tuple[AskpassProgram | None, socket.socket | None]:
        """Start the host's ProxyCommand, if it has one, and return it with our end of its socket.

        asyncssh would run it without a shell, and take its stderr for data.
        """
        command = self._destination.expand(self._destination.get("proxycommand"))
        if not command:
            return None, None
        proxy = AskpassProgram(self._destination, self._interview, cleanup)
        ours, theirs = socket.socketpair()
        cleanup.enter_context(ours)
        with theirs:
            await proxy.start(os.environ.get("SHELL") or "sh", "-c", f"exec {command}", wire=theirs)
        return proxy, ours.dup()

    def _options(self, client: _Authenticator) -> dict[str, Any]:
        destination = self._destination
        return {
            "client_factory": lambda: client,
            "host": destination.hostname,
            "port": destination.port,
            "username": destination.user,
            "tunnel": self._tunnel,
            "config": None,
            "family": _FAMILIES.get(destination.get("addressfamily"), socket.AF_UNSPEC),
            # Told of trusted keys, asyncssh would offer only their algorithms, and never see a key of another kind.
            "known_hosts": ([], [], self._host_keys.revoked),
            "host_key_alias": destination.get("hostkeyalias") or None,
            "server_host_key_algs": self._host_keys.algorithms,
            "x509_trusted_certs": None,
            "client_keys": None,
            "pubkey_signature_algs": self._signature_algorithms,
            "gss_host": None,
            "preferred_auth": destination.get("preferredauthentications", _METHODS),
            "public_key_auth": destination.enabled("pubkeyauthentication"),
            "kbdint_auth": destination.enabled("kbdinteractiveauthentication"),
            "password_auth": destination.enabled("passwordauthentication"),
            "encryption_algs": "^aes128-gcm@openssh.com,aes256-gcm@openssh.com",  # Several times faster here.
            "compression_algs": ["zlib@openssh.com", "none"] if destination.enabled("compression") else (),
            "login_timeout": 0,
            "keepalive_interval": destination.keepalive,
            "keepalive_count_max": int(destination.get("serveralivecountmax")),
            "utf8_decode_errors": "replace",
        }

    def _explain(self, error: OSError | ValueError | asyncssh.Error, client: _Authenticator) -> Unreachable:
        destination = self._destination
        if isinstance(error, asyncssh.PermissionDenied):
            locked = f"; {self._user_keys.locked} needs its passphrase" if self._user_keys.locked else ""
            denied = f"can't log in to {destination.alias} as {destination.user}: permission denied{locked}"
            if client.wants_kerberos:
                return KerberosWanted(f"{denied}; it takes Kerberos, which `transport: asyncssh` does not speak")
            return LoginFailed(denied)
        if isinstance(error, asyncssh.Error):
            cause = printable(error.reason)
            if client.authenticating and not isinstance(error, asyncssh.ConnectionLost):
                return LoginFailed(f"can't log in to {destination.alias} as {destination.user}: {cause}")
        elif isinstance(error, ValueError):  # Such as a host name that can't be encoded.
            cause = printable(str(error))
        elif isinstance(error, TimeoutError):
            cause = "it did not answer in time"
        else:
            # For a failed connection, asyncio's own text leaves out the cause.
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)
        return Unreachable(f"can't reach {destination.alias} ({destination.hostname} port {destination.port}): {cause}")
