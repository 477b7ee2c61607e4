"""Editing, submitting, mending and fetching, in the dashboard."""

from hpctui.model.transfer import TransferProgress
from tests.support.dashboard import dashboard, outside
from tests.support.staged import job, publish, staged
from tests.support.stories import UNTIL_GO

FLOW = f"""
    name: fit
    upload: [code.sh]
    download: [result]
    jobs:
      train: {{run: sh code.sh, env: {{RATE: %s}}}}
      slow: {{run: '{UNTIL_GO}'}}
"""


async def test_a_crash_is_mended_with_r_and_its_result_fetched_with_f(local, project):
    project.write({"flow.yaml": FLOW % 1, "code.sh": "echo crashed; exit 1", "result": "mine"})
    commit = project.commit()
    run = (await outside(project.submit)).run
    async with dashboard() as screen:
        await screen.sees_row("train", state="failed")
        await screen.select("train")
        project.write({"flow.yaml": FLOW % 2, "code.sh": "echo rate $RATE | tee result"})
        await screen.press("r")
        await screen.sees("RATE: 2", "changed files: code.sh", f"see the changed files too: {run}/slow")
        await screen.press("o")
        await screen.sees("try 2 of 2", "crashed")
        await screen.sees_row("train", state="failed")
        await screen.press("r")
        await screen.sees("yes, with the changes")
        await screen.press("y")
        await screen.sees("try 3 of 3", "rate 2")
        await screen.sees_row("train", state="done")
        await screen.press("T")
        await screen.sees("try 2 of 3", "crashed")
        screen.app.clear_notifications()
        await screen.press("l", "tab")
        await screen.sees(commit[:12])
        await screen.press("escape", "f")
        await screen.sees("Fetch the results")
        await screen.press("enter")
        await screen.sees("would replace 1 file")
        await screen.press("R")
        await screen.sees("fetched 1 file")
    assert (project.read("result"), project.read("result.~1~")) == ("rate 2\n", "mine")


async def test_compose_names_what_goes_and_asks_about_a_conflict(local, project):
    local.sh("echo 'echo theirs' > code.sh")
    project.write(
        {"flow.yaml": "{run: sh code.sh, snapshot: false, upload: [.]}", "code.sh": "", ".venv/pyvenv.cfg": ""}
    )
    async with dashboard(pane="compose", file=project.folder / "flow.yaml") as screen:
        await screen.sees("#LOCAL")
        await screen.press("ctrl+s")
        await screen.sees("2 files", ".venv/ (never uploaded)")
        await screen.press("y")
        await screen.sees("conflicts with 1 file", "no upload put it there")
        await screen.press("K")
        await screen.sees("theirs")


async def test_fetching_is_off_when_read_only(monkeypatch):
    async with staged(monkeypatch, read_only=True) as screen:
        publish(screen, outside=[job("1", "apple", "done")])
        await screen.sees_row("apple")
        await screen.press("f")
        await screen.sees("started with --read-only")


async def test_a_transfer_shows_its_files_bytes_and_rate_until_it_is_over(monkeypatch):
    async with staged(monkeypatch) as screen:
        screen.app.client.on_transfer(TransferProgress(1, "uploading", 10_000, 10**9, 2_500, 10**8, 4))
        await screen.sees("uploading", "2,500/10,000 files  100 MB of 1 GB  25 MB/s")
        screen.app.client.on_transfer(TransferProgress(1, "uploading", 10_000, 10**9, over=True))
        await screen.no_longer_sees("uploading")
