"""Live use, sizing and forwards in the dashboard."""

import json
import re

import pytest

from hpctui.state import usage
from tests.operations.test_inside import SERVER, get
from tests.operations.test_usage import HOLDER, NVIDIA_SMI, holding
from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside
from tests.support.stories import running
from tests.support.waiting import until


async def test_a_job_that_wastes_its_gpu_says_so_in_its_row_its_details_and_its_plots(slurm, monkeypatch):
    monkeypatch.setattr(usage, "SETTLING_SECONDS", 3)
    slurm.sh(NVIDIA_SMI % "echo 0, GPU-aaaa, 0, 500; echo 1, GPU-bbbb, 0, 500")
    slurm.configure(setup=[f"export PATH='{slurm.workdir}/bin':$PATH"])
    run = await outside(running, slurm, json.dumps({"run": HOLDER, "memory": "1G", "cpus": 4, "gpus": 1}))
    async with dashboard((160, 40)) as ui:
        await ui.press("/", *run, "enter")
        await ui.sees_row(run, "M / 1G", " 0%", "GPU idle for", "0 of 4 CPUs busy")
        await ui.press("tab")
        await ui.sees("Uses", "of 1G, peak")
        await ui.press("tab", "tab")
        await ui.sees("GPU     0%, peak 0%, 500M", "▁▁▁")


async def test_one_key_in_compose_takes_a_request_that_fits_the_earlier_runs(local):
    flow = local.write(json.dumps({"jobs": {"fit": {"run": HOLDER, "time": "10h", "memory": "16G"}}}))
    run = await outside(running, local, flow.read_text())
    await outside(holding, run)
    local.sh("touch go")
    await outside(hpctui, "wait", run)
    async with dashboard((80, 24), pane="compose", file=flow) as ui:
        await ui.sees(" · f to fit ─")
        await ui.press("f")
        await ui.sees("fit now has time: 5m, memory: 256M")
        assert "16G" not in ui.app.pane.session.draft.text
        await until(lambda: "fit" not in ui.app.pane.form.border_subtitle)


async def test_p_proposes_the_port_in_the_log_and_lists_and_closes_forwards(local):
    run = await outside(running, local, json.dumps({"run": SERVER}))
    async with dashboard() as ui:
        await ui.sees("open http://localhost")
        await ui.press("P")
        await ui.sees("Forward port", "Forward another port")
        await ui.press("enter")
        await ui.sees("clipboard")
        url = re.search(r"http://127.0.0.1:\d+/sum\?token=abc", ui.text)[0]
        assert (await outside(get, url)).decode() == local.sh("cat sum")
        await ui.press("escape", "P")
        await ui.sees("Close 127.0.0.1:", f"of {run}/flow")
        await ui.press("G", "enter")
        await ui.sees("has ended")
        with pytest.raises(OSError, match="refused"):
            await outside(get, url)


@pytest.mark.parametrize("key", "SP")
async def test_neither_key_works_in_a_read_only_dashboard(local, key):
    run = await outside(running, local, "run: sleep 600")
    async with dashboard(read_only=True) as ui:
        await ui.select(run)
        await ui.press(key)
        await ui.sees("started with --read-only")
