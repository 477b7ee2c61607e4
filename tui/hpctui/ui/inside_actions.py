"""What the keys that reach into a running job do: open a shell, and forward a port."""

import os
from contextlib import suppress

from rich.text import Text

from hpctui.api.inside import Forward, Inside
from hpctui.drawing.spans import FAINT
from hpctui.model.errors import Error, Refused
from hpctui.model.selection import Selection
from hpctui.model.text import printable
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.dialogs.dialog import WaitingDialog
from hpctui.ui.dialogs.forward import PortDialog
from hpctui.ui.dialogs.pages import Page
from hpctui.ui.host import Host

_ANOTHER_PORT = 0


def _inside(host: Host, selections: list[Selection]) -> Inside:
    if len(selections) > 1:
        raise Refused("this works on one job; clear the marks first")
    return Inside(host.client, selections[0])


async def open_shell(host: Host, selections: list[Selection]) -> None:
    """Give the terminal to a shell in the job, and come back when that ends. The clusters are watched meanwhile."""
    inside, app = _inside(host, selections), host.app
    if app.is_headless:
        raise Refused("a shell needs a terminal")
    failure, code = None, 0
    with app.batch_update(), app.suspend():  # which does not resume after an exception
        os.write(1, printable(f"A shell in {inside.label}. `exit` brings the dashboard back.").encode() + b"\n")
        try:
            code = await inside.terminal()
        except BaseException as error:
            failure = error
    if failure:
        raise failure
    if code:
        host.tell(f"The shell in {inside.label} ended with exit code {code}", "warning")


async def forward_port(host: Host, selections: list[Selection]) -> None:
    """Offer the ports that the job's log names, and list the open forwards, to close one."""
    inside, urls = None, dict[int, str]()
    try:
        inside = _inside(host, selections)
    except Error:
        if not host.client.open_forwards:
            raise
    if inside and (found := await WaitingDialog("Forward", "Reading its log…").during(host.app, inside.logged_urls())):
        urls = found
    elif inside and found is None:
        return
    options: dict[int | Forward, str | Text] = {port: f"Forward port {port}, of {url}" for port, url in urls.items()}
    options |= {_ANOTHER_PORT: "Forward another port" if urls else "Forward a port"} if inside else {}
    for each in host.client.open_forwards:
        target = printable(f"  port {each.port} of {each.job}")
        options[each] = Text.assemble(f"Close 127.0.0.1:{each.local_port}", (target, FAINT))
    chosen = await host.app.push_screen_wait(Choose("Forwards", options)) if len(options) > 1 or not inside else 0
    if isinstance(chosen, Forward):
        await chosen.close()
    elif inside and chosen is not None:
        ports = (chosen, None) if chosen else await host.app.push_screen_wait(PortDialog(inside.label))
        await _forward(host, inside, *ports) if ports else None


async def _forward(host: Host, inside: Inside, port: int, local_port: int | None) -> None:
    waiting = WaitingDialog("Forward", f"Reaching {inside.label}…")
    if not (opened := await waiting.during(host.app, inside.forward(port, local_port))):
        return
    with suppress(OSError):
        host.app.copy_to_clipboard(opened.url)
    note = Text("It was sent to the terminal's clipboard, and is open until the job or hpctui ends.", FAINT)
    host.app.push_screen(Page(f"Port {port} of {inside.label}", [opened.url, Text(), note]))
    await opened.wait()
    host.tell(f"The forward of port {port} of {inside.label} has ended")
