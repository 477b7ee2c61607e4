"""Drives the dashboard as a user does, so that a test reads as a story."""

import asyncio
import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

from textual.events import Key
from textual.keys import Keys, _character_to_key

from hpctui.api.client import Client
from hpctui.ui.app import Dashboard
from tests.support.waiting import until

SNAPSHOTS = Path(__file__).parents[1] / "ui" / "snapshots"
KEY_NAMES = {key.value for key in Keys}


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        """The whole screen, with dialogs and toasts."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    @property
    def segments(self):
        """What the terminal gets: each piece of text with its style."""
        return [segment for strip in self.app.screen._compositor.render_strips() for segment in strip]

    def stands_out(self, start):
        """Whether text that begins so is marked by more than its colour."""
        marked = (each.text for each in self.segments if each.style and (each.style.reverse or each.style.underline))
        return any(text.strip().startswith(start) for text in marked)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        await self.pilot.press(*("enter" if key == "\n" else key for key in text))

    def burst(self, *keys):
        """All at once, as a slow link delivers them. A word that is no key's name is typed."""
        for key in keys:
            for each in [key] if key in KEY_NAMES else key:
                character = each if len(each) == 1 else None
                self.app.post_message(Key(_character_to_key(each) if character else each, character))

    async def until(self, condition, timeout=90):
        def checked():
            assert not self.app.crash, self.app.crash
            return condition()

        return await until(checked, timeout, lambda: self.text)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.text)

    def row(self, name):
        """The first line of the table whose name begins so."""
        found = re.search(rf"(?m)^│[▌ ][● ] *(?:[▾▸] )?{re.escape(name)}.*", self.text)
        return found[0] if found else ""

    async def sees_row(self, name, *texts, state=None):
        wanted = [*texts, f" {state}"] if state else texts
        await self.until(lambda: self.row(name) and all(text in self.row(name) for text in wanted))

    async def select(self, name):
        """Moves the cursor down from the top, to the row whose name begins so."""
        await self.sees_row(name)
        await self.press("g")
        for _ in range(200):
            await self.pilot.pause()
            if self.row(name).startswith("│▌"):
                return
            await self.press("down")
        raise AssertionError(f"the cursor never came to {name}\n{self.text}")

    async def matches(self, name):
        """Compares the screen's text with a saved one. UPDATE_SNAPSHOTS=1 saves it instead."""
        path = SNAPSHOTS / f"{name}-{self.app.size.width}x{self.app.size.height}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await asyncio.sleep(1)
            path.parent.mkdir(exist_ok=True)
            path.write_text(self.text + "\n")
        await self.until(lambda: self.text + "\n" == path.read_text(), timeout=20)

    async def picture(self, path):
        """Saves a PNG to look at; needs rsvg-convert."""
        await self.pilot.pause()
        svg = self.app.export_screenshot().replace("Fira Code", "DejaVu Sans Mono")
        svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
        process = await asyncio.create_subprocess_exec("rsvg-convert", "-o", path, stdin=asyncio.subprocess.PIPE)
        await process.communicate(svg.encode())


@asynccontextmanager
async def dashboard(size=(120, 36), cluster=None, client=None, **options):
    """The dashboard on the test's settings. `options` are those of Dashboard: pane, file, read_only."""
    client = client or Client(None, cluster)
    app = Dashboard(client, **options)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Driver(app, pilot)
    finally:
        await client.close()


async def outside(function, *arguments, **keywords):
    """Calls something that blocks, such as `hpctui(...)` or `cluster.sh(...)`, while the dashboard goes on."""
    return await asyncio.to_thread(function, *arguments, **keywords)
