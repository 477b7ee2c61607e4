"""Saves the README's picture from the real app, while a workflow runs on the local scheduler."""

import asyncio
import os
import re
import sys
import tempfile
from importlib import resources
from pathlib import Path

from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside

FAILING = """
name: fit
sweep: {rate: [0.1, 0.01, 0.001]}
run: test $rate != 0.01 || { echo "the loss diverged" >&2; exit 3; }
"""


async def main(target, scratch):
    os.environ.update(XDG_CONFIG_HOME=scratch, XDG_STATE_HOME=scratch, HPCTUI_LOCAL_CPUS="6", COLORTERM="truecolor")
    os.chdir(scratch)
    Path("fit.yaml").write_text(FAILING)
    await outside(hpctui, "submit", "fit.yaml", "-c", "local", "--wait", code=1)
    await outside(hpctui, "submit", resources.files("hpctui") / "presets/examples/diamond.yaml", "-c", "local")
    async with dashboard((110, 22), "local") as screen:
        await screen.select("fit")
        await screen.press("enter")
        await screen.select("simulate")
        await screen.sees_row("simulate", "4/8")
        await screen.until(lambda: re.search(r"darts +[4-9]\d%", screen.text))
        svg = screen.app.export_screenshot()
        await screen.sees("11 done")
    target.write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL))  # so that it loads nothing from the web


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(sys.argv[1]).absolute(), folder))
