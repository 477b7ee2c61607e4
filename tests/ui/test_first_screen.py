"""The queue that is drawn while Textual loads."""

import os
import re

from hpctui.ui.first_screen import show_first_screen
from tests.support.staged import NOW, job, publish, staged
from tests.support.terminal import in_terminal


async def test_its_lines_are_those_that_the_dashboard_then_draws(monkeypatch):
    printed = []
    monkeypatch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((120, 36)))
    monkeypatch.setattr("hpctui.ui.first_screen.print", lambda *texts, **_: printed.extend(texts), raising=False)
    async with staged(monkeypatch) as screen:
        client = screen.app.client
        assert not show_first_screen(client, [client.monitor("alpha")])
        publish(screen, outside=[job("1", "fit\x1b[2J", "running", started=NOW - 5), job("2", "plot", "held")])
        await screen.sees_row("plot")
        assert show_first_screen(client, [client.monitor("alpha")])
        lines = re.split(r"\x1b\[\d+H", re.sub(r"\x1b\[[\d;]*m", "", printed[-1]))[2:]
        assert lines == screen.text.splitlines()[1:5]


def test_keys_that_are_typed_during_the_launch_count(local):
    local.submit("{hold: true, run: 'true'}")
    with in_terminal() as terminal:
        terminal.type("4")
        terminal.sees("FREE CPUS")
        terminal.answers("q", "\x1b[?1049l")
        assert terminal.exit_code() == 0 and terminal.is_restored
