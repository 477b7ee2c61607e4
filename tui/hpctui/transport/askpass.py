"""Runs a program that is, or may start, the system's ssh, and brings ssh's questions to the user."""

import asyncio
import json
import os
import signal
import socket
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.shell import words
from hpctui.transport.process import Subprocess, last_stderr_lines
from hpctui.transport.prompts import Interview

_ASKPASS_SCRIPT = """
import json, os, socket, sys
line = socket.socket(socket.AF_UNIX)
line.connect(sys.argv[1])
line.sendall(json.dumps([os.environ.get("SSH_ASKPASS_PROMPT"), sys.argv[2]]).encode() + b"\\n")
answer = line.makefile("rb").read()
os.write(1, answer)
sys.exit(not answer)
"""
_REFUSALS = ("Permission denied (", "Host key verification failed", "authentication failures", "Authentication failed")


class AskpassProgram:
    """A program whose ssh questions reach the user through a socket in a private folder.

    The program and the folder last until `cleanup` is closed.
    """

    _process: Subprocess

    def __init__(self, host: str, interview: Interview, cleanup: AsyncExitStack) -> None:
        self._host = host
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
        self._process = await Subprocess.start(*command, env=env, wire=wire)
        self._cleanup.push_async_callback(self._stop)
        return self._process

    async def failure(self) -> Exception | None:
        """End the program, and return the reason why it gave no connection, if one is known."""
        await self._stop()
        stderr = await self._process.stderr.read()
        said = stderr.decode(errors="replace")
        if self._failure:
            return self._failure
        if "IDENTIFICATION HAS CHANGED" in said:
            return LoginFailed(f"a host key on the way to {self._host} has changed; `ssh {self._host}` says which")
        if refusals := [line for line in said.splitlines() if any(phrase in line for phrase in _REFUSALS)]:
            return LoginFailed(f"can't log in to {self._host}: {last_stderr_lines(refusals[-1].encode())}")
        return Unreachable(f"can't reach {self._host}: {last_stderr_lines(stderr, 3)}") if said.strip() else None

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
            return None
        if kind == "confirm":
            return "yes" if await self._interview.confirm(self._host, text) else None
        if "continue connecting (yes/no" in text:
            await self._interview.trust(self._host, text.rpartition(" (yes/no")[0] + "?")
            return "yes"
        return await self._interview.ask(self._host, text)
