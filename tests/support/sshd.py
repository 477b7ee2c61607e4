"""An SSH server on this machine's loopback that runs real bash, for tests that need no root.

It has a thread of its own, so it serves async tests, blocking ones and their subprocesses alike:

    with sshd.started(tmp_path, code="123456") as server:
        link = Link(server.cluster(), Answers("123456"))
"""

import asyncio
import os
import threading
import warnings
from asyncio.subprocess import PIPE
from contextlib import contextmanager, nullcontext, suppress

from hpctui.model.settings import ClusterSettings

with warnings.catch_warnings(action="ignore"):
    import asyncssh

USER = "alice"


class Answers:
    """A prompter that types these answers in turn, then declines."""

    def __init__(self, *answers, trust=False):
        self.answers = list(answers)
        self.trust = trust
        self.questions = []
        self.notices = []

    def show(self, notice):
        self.notices.append(notice.text)
        return nullcontext()

    async def ask(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    async def confirm(self, question):
        self.questions.append(question)
        return self.trust


class Server:
    """It wants the key in `identity`; then `code` or a `push` as well, if given; or else only `password`.

    `push` is the text of a challenge with no prompt, which passes once `approve` is called.
    """

    def __init__(self, folder, name, loop, *, code=None, password=None, push=None, banner=None, max_sessions=10):
        self.push, self.banner = push, banner
        self.pushes = 0
        self.stalls = False
        """Whether it hangs up on a good key, as after a push that it told nothing of."""
        self._approvals = asyncio.Semaphore(0)
        self.name, self.code, self.password, self.max_sessions = name, code, password, max_sessions
        self.connections = self.logins = self.refusals = 0
        """How many TCP connections, finished logins, and wrong passwords or codes it has seen."""
        self.forwards = []
        """The ports that it was asked to connect to, as a jump host."""
        self.folder = folder / f"sshd-{name}"
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.identity, self.known_hosts, self.ssh_config = (self.folder / n for n in ("id", "known_hosts", "config"))
        self.user_key = asyncssh.generate_private_key("ssh-ed25519")
        self.identity.touch(0o600)
        self.user_key.write_private_key(self.identity)
        self.host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._loop = loop
        self._open = set()
        self._shells = set()

    def cluster(self, **settings):
        return ClusterSettings(host=self.name, ssh_config=str(self.ssh_config), **settings)

    def configure(self, *lines, via=None):
        """Writes `ssh_config`. The lines go before the usual ones, and so win. `via` is a jump host."""
        usual = [
            *([f"ProxyJump {via.name}"] if via else []),
            "HostName 127.0.0.1",
            f"Port {self.port}",
            f"User {USER}",
            f'IdentityFile "{self.identity}"',
            "IdentityAgent none",
            f'UserKnownHostsFile "{self.known_hosts}"',
            "GlobalKnownHostsFile none",
        ]
        others = via.ssh_config.read_text() if via else ""
        self.ssh_config.write_text("\n  ".join([f"Host {self.name}", *lines, *usual]) + "\n" + others)

    def present(self, *host_keys, **options):
        """Shows these host keys from now on. Each is a key, or a key and its certificate."""
        self._listener.update(server_host_keys=list(host_keys), **options)

    def approve(self):
        """Approves one push, now or when it comes."""
        self._loop.call_soon_threadsafe(self._approvals.release)

    def cut(self):
        """Drops every connection without a goodbye."""
        self._each_connection(lambda connection: connection.abort())

    def freeze(self):
        """Stops reading from the connections that are open now."""
        self._each_connection(lambda connection: connection._transport.pause_reading())

    @property
    def idle(self):
        return not self._open and not self._shells

    def _each_connection(self, action):
        async def act():
            for connection in list(self._open):
                action(connection)

        asyncio.run_coroutine_threadsafe(act(), self._loop).result()

    async def _start(self):
        self._listener = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=lambda: _Visit(self),
            server_host_keys=[self.host_key],
            process_factory=self._run,
            encoding=None,
            gss_host=None,
        )
        self.port = self._listener.get_port()
        self.known_hosts.write_bytes(b"[127.0.0.1]:%d " % self.port + self.host_key.export_public_key())
        self.configure()

    async def _stop(self):
        self._listener.close()
        for connection in list(self._open):
            connection.abort()
        if self._shells:
            await asyncio.wait(self._shells, timeout=10)

    async def _run(self, session):
        shell = asyncio.create_task(self._bridge(session))
        self._shells.add(shell)
        shell.add_done_callback(self._shells.discard)
        await asyncio.shield(shell)

    async def _bridge(self, session):
        """Like sshd, it sends no signal when the link goes: the command only sees its stdin end."""
        env = {"HOME": str(self.home), "USER": USER, "PATH": os.environ["PATH"], **session.env}
        process = await asyncio.create_subprocess_shell(
            f"exec {session.command}",
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=self.home,
            env=env,
            start_new_session=True,
        )
        feeding = asyncio.create_task(_copy(session.stdin, process.stdin))
        feeding.add_done_callback(lambda _: process.stdin.close())
        await asyncio.gather(_copy(process.stdout, session.stdout), _copy(process.stderr, session.stderr))
        session.exit(await process.wait() & 255)
        feeding.cancel()


async def _copy(reader, writer):
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(1 << 16):
            with suppress(OSError, asyncssh.Error):
                writer.write(data)
                await writer.drain()


class _Visit(asyncssh.SSHServer):
    def __init__(self, server):
        self.server = server
        self.key_shown = False

    def connection_made(self, connection):
        self.connection = connection
        self.server.connections += 1
        self.server._open.add(connection)
        # asyncssh's server has no hook for a partial success, or for MaxSessions.
        self.succeed, connection.send_userauth_success = connection.send_userauth_success, self.step_passed
        self.open_session, connection._process_session_open = connection._process_session_open, self.session_wanted

    def connection_lost(self, error):
        self.server._open.discard(self.connection)

    async def step_passed(self):
        if self.server.stalls:
            self.connection.abort()
        elif (self.server.code or self.server.push is not None) and not self.key_shown:
            self.key_shown = True
            self.connection.send_userauth_failure(True)
        else:
            self.server.logins += 1
            await self.succeed()

    def begin_auth(self, username):
        if self.server.banner:
            self.connection.send_auth_banner(self.server.banner)
        return True

    def session_wanted(self, packet):
        if len(self.connection._channels) >= self.server.max_sessions:
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED, "open failed")
        return self.open_session(packet)

    def public_key_auth_supported(self):
        return not self.server.password and not self.key_shown

    def validate_public_key(self, username, key):
        return username == USER and key.public_data == self.server.user_key.public_data

    def password_auth_supported(self):
        return bool(self.server.password)

    def validate_password(self, username, password):
        return self.check(password == self.server.password)

    def kbdint_auth_supported(self):
        return self.key_shown

    def get_kbdint_challenge(self, username, lang, submethods):
        if self.server.push is not None:
            self.server.pushes += 1
            return "", self.server.push, "", []
        return "", "Look at your token.", "", [("One-time code: ", False)]

    async def validate_kbdint_response(self, username, responses):
        if self.server.push is not None:
            return await self.server._approvals.acquire()
        return self.check(list(responses) == [self.server.code])

    def check(self, right):
        self.server.refusals += not right
        return right

    def connection_requested(self, host, port, *origin):
        self.server.forwards.append(port)
        return host == "127.0.0.1"


@contextmanager
def started(folder, name="login", **demands):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server = Server(folder, name, loop, **demands)
    asyncio.run_coroutine_threadsafe(server._start(), loop).result()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(server._stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
