"""Lets the steps of one operation share round trips, which are most of its time over a slow link."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar, overload

from hpctui.model.errors import Inconclusive
from hpctui.model.shell import Command, Reply, quote, script_via_stdin
from hpctui.transport.requests import new_token
from hpctui.transport.shell import Shell

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Step = Coroutine[Any, Any, A]


class _Group:
    """The commands of one `together`. No others share their requests, as stopping one stops all that is in it."""

    def __init__(self) -> None:
        self.requests: list[asyncio.Task[list[Reply]]] = []
        self._next: dict[Shell, tuple[list[Command], asyncio.Task[list[Reply]]]] = {}
        self._turn = asyncio.Lock()

    async def run(self, shell: Shell, command: Command) -> Reply:
        """Add a command to the shell's next request, and return its reply."""
        if shell not in self._next:
            self.requests.append(asyncio.create_task(self._send(shell)))
            self._next[shell] = ([], self.requests[-1])
        commands, request = self._next[shell]
        place = len(commands)
        commands.append(command)
        return (await asyncio.shield(request))[place]

    async def _send(self, shell: Shell) -> list[Reply]:
        await asyncio.sleep(0)  # under Textual a task starts at once, before any step has added its command
        async with self._turn:
            return await _run_as_one(shell, self._next.pop(shell)[0])


_group: ContextVar[_Group | None] = ContextVar("group", default=None)


@overload
async def together(first: Step[A], second: Step[B], /) -> tuple[A, B]: ...
@overload
async def together(first: Step[A], second: Step[B], third: Step[C], /) -> tuple[A, B, C]: ...
@overload
async def together(first: Step[A], second: Step[B], third: Step[C], fourth: Step[D], /) -> tuple[A, B, C, D]: ...
@overload
async def together(*steps: Step[A]) -> tuple[A, ...]: ...
async def together(*steps: Step[Any]) -> tuple[Any, ...]:
    """Run steps side by side, and return their values. The first error cancels the others, and is raised.

    Their commands that are ready at the same time go to the cluster in one request, in no certain order. It may
    take as long as all of their timeouts.
    """
    context, own = copy_context(), _Group()
    context.run(_group.set, _group.get() or own)
    tasks = [asyncio.create_task(step, context=context.copy()) for step in steps]
    try:
        return tuple(await asyncio.gather(*tasks))
    finally:
        for task in (*tasks, *own.requests):
            task.cancel()
        await asyncio.gather(*tasks, *own.requests, return_exceptions=True)
        own.requests.clear()  # their context holds the group, and that circle would keep the replies


@contextmanager
def alone() -> Iterator[None]:
    """Give each command a request of its own meanwhile, also within `together`."""
    before = _group.set(None)
    try:
        yield
    finally:
        _group.reset(before)


async def run_in(shell: Shell, command: Command) -> Reply:
    """Run a command in a shell: within `together` with the others that are ready, and else alone."""
    fits_in_words = "\0" not in command.script and b"\0" not in command.stdin
    group = _group.get()
    return await (group.run(shell, command) if group and fits_in_words else shell.run(command))


async def _run_as_one(shell: Shell, commands: Sequence[Command]) -> list[Reply]:
    """Run commands one after the other in one request, and return a reply for each."""
    if len(commands) == 1:
        return [await shell.run(commands[0])]
    mark = new_token()
    lines = (
        f"printf %s {quote(each.stdin.decode(errors='surrogateescape'))} | (eval {quote(each.script)}); "
        f"printf %03d{mark} $?; printf {mark} >&2"
        for each in commands
    )
    label = "; ".join(each.label or each.script.strip() for each in commands)
    reply = await shell.run(script_via_stdin(lines, label, sum(each.timeout for each in commands)))
    outputs, errors = reply.stdout.split(mark.encode())[:-1], reply.stderr.split(mark.encode())[:-1]
    if not len(commands) == len(outputs) == len(errors):
        raise Inconclusive(f"a command was cut short on the cluster, with exit code {reply.code}")
    return [Reply(int(output[-3:]), output[:-3], error) for output, error in zip(outputs, errors, strict=True)]
