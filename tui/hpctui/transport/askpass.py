"""Runs a program that is, or may start, the system's ssh, and brings ssh's questions and notices to the user."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.shell import words
from hpctui.transport.host_config import HostConfig
from hpctui.transport.process import Subprocess, last_stderr_lines
from hpctui.transport.prompts import Interview
from hpctui.transport.ssh_log import REFUSAL, SshLog

_ASKPASS_SCRIPT = """
import json, os, socket, sys
line = socket.socket(socket.AF_UNIX)
line.connect(sys.argv[1])
line.sendall(json.dumps([os.environ.get("SSH_ASKPASS_PROMPT"), sys.argv[2]]).encode() + b"\\n")
answer = line.makefile("rb").read()
os.write(1, answer)
sys.exit(not answer)
"""
# Stands for ssh on the program's PATH, since ssh passes few of its options on to a jump host's, and none to one in a
# ProxyCommand. -q would silence the log. Under its bare name, ssh looks on the PATH for the ssh of a jump host.
_SSH_SCRIPT = """#!/usr/bin/env bash
for word; do
    shift
    case $word in -q) ;; -q*) set -- "$@" "-${{word#-q}}" ;; *) set -- "$@" "$word" ;; esac
done
exec -a ssh {ssh} "$@"
"""


def watching_options(interview: Interview) -> list[str]:
    """Return the options with which ssh logs each step, and starts no challenge in a login that nobody asked for."""
    return ["-oLogLevel=DEBUG1", *([] if interview.attended else ["-oBatchMode=yes"])]


class AskpassProgram:
    """A program whose ssh questions reach the user through a socket in a private folder.

    The program and the folder last until `cleanup` is closed.
    """

    _process: Subprocess
    _reading: asyncio.Task[None]

    def __init__(self, destination: HostConfig, interview: Interview, cleanup: AsyncExitStack) -> None:
        self._host = destination.alias
        self._log = SshLog(self._host, interview, banners=destination.shows_banner)
        self._interview = interview
        self._cleanup = cleanup
        self._failure: Exception | None = None
        self._questions: set[asyncio.Task[None]] = set()
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hpctui-")))

    async def start(self, *command: str, wire: socket.socket | None = None) -> Subprocess:
        """Start the program with SSH_ASKPASS pointing at us. `wire` takes the place of its stdin and stdout."""
        program, address = self.folder / "askpass", str(self.folder / "ask")
        client = words([sys.executable, "-I", "-S", "-c", _ASKPASS_SCRIPT, address])
        program.write_text(f'#!/usr/bin/env bash\nexec {client} "$1"\n')
        program.chmod(0o700)
        self._cleanup.callback((await asyncio.start_unix_server(self._take_question, address)).close)
        # Before 8.4, ssh ignores SSH_ASKPASS_REQUIRE and wants a DISPLAY.
        env = {"DISPLAY": ":0", **os.environ, "SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force"}
        env["PATH"] = f"{self._wrap_ssh()}:{env.get('PATH', os.defpath)}"
        self._process = await Subprocess.start(*command, env=env, wire=wire)
        self._reading = asyncio.create_task(self._read_log())
        self._cleanup.callback(self._reading.cancel)
        self._cleanup.push_async_callback(self._stop)
        return self._process

    async def failure(self) -> Exception | None:
        """End the program, and return the reason why it gave no connection, if one is known."""
        await self._stop()
        await self._reading
        said = "\n".join(self._log.lines)
        if self._failure:
            return self._failure
        if "IDENTIFICATION HAS CHANGED" in said:
            return LoginFailed(f"a host key on the way to {self._host} has changed; `ssh {self._host}` says which")
        if refusals := [line for line in said.splitlines() if REFUSAL.search(line)]:
            ticket = "; is your Kerberos ticket valid (`klist`)?" if "(gssapi" in refusals[-1] else ""
            return LoginFailed(
                f"can't log in to {self._host}: {last_stderr_lines(refusals[-1].encode()).rstrip('.')}{ticket}"
            )
        return Unreachable(f"can't reach {self._host}: {last_stderr_lines(said.encode(), 3)}") if said.strip() else None

    def _wrap_ssh(self) -> Path:
        """Return a folder with an `ssh` that adds the watching options."""
        options = watching_options(self._interview)
        wrapper = self.folder / "bin" / "ssh"
        wrapper.parent.mkdir()
        wrapper.write_text(_SSH_SCRIPT.format(ssh=words([shutil.which("ssh") or "/usr/bin/ssh", *options])))
        wrapper.chmod(0o700)
        return wrapper.parent

    async def _read_log(self) -> None:
        while chunk := await self._process.stderr.read(1 << 20):
            self._log.feed(chunk.decode(errors="replace"))

    async def _stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)
        for question in self._questions:
            question.cancel()
        await self._process.close()

    def _take_question(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        question = asyncio.create_task(self._serve(reader, writer))
        question.add_done_callback(lambda _: writer.close())
        self._questions.add(question)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            kind, text = json.loads(await reader.readline())
            if (answer := await self._answer(kind, text)) is not None:
                writer.write(answer.encode() + b"\n")
        except Exception as error:
            # Left without an answer, ssh would send an empty one, and that counts as a failed login.
            self._failure = error
            self._process.send_signal(signal.SIGKILL)

    async def _answer(self, kind: str | None, text: str) -> str | None:
        if kind == "none":  # A notice, such as "touch your key".
            self._interview.note_person()
            self._interview.tell(self._host, text)
            return None
        if text.startswith("Enter passphrase") and not self._interview.possible:  # ssh goes on to its next key.
            return None
        if kind == "confirm":
            self._interview.note_person()
            return "yes" if await self._interview.confirm(self._host, text) else None
        if "continue connecting (yes/no" in text:
            await self._interview.trust(self._host, text.rpartition(" (yes/no")[0] + "?")
            return "yes"
        return await self._interview.ask(self._host, text)
