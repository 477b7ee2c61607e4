"""A pipeline from an empty Compose to done, by keys alone."""

import re

import pytest

from tests.support.dashboard import dashboard, outside

MAX_KEYS = 25


class Counted:
    """Counts the keys that are not part of a name or a value."""

    def __init__(self, screen):
        self.screen, self.count = screen, 0

    async def press(self, *keys):
        self.count += len(keys)
        await self.screen.press(*keys)


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
async def test_a_pipeline_is_built_by_keys_and_runs_to_its_end(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    async with dashboard(size=(80, 24), pane="compose") as screen:
        keys = Counted(screen)
        await screen.sees("adds a job")
        await keys.press("n")
        await screen.type("prepare")
        await keys.press("enter")
        await screen.type("echo 7 > seed")

        await keys.press("ctrl+n")
        await screen.type("work")
        await keys.press("enter")
        await screen.type("cat seed > o$HPCTUI_INDEX")
        await keys.press("down", "down")
        await screen.type("1-10")

        await keys.press("ctrl+n")
        await screen.type("report")
        await keys.press("enter")
        await screen.type("cat o* > all")

        await keys.press("ctrl+s")
        await screen.sees("Submit to test?", "3 jobs, 12 tasks")
        run = re.search(r"Run +(\S+)", screen.text)[1]
        await keys.press("y")
        await screen.sees_row(run)
        await keys.press("2")
        await screen.until(
            lambda: screen.text.count("✓") >= 3 and "10/10" in screen.text and _all_done(screen, run), 200
        )
    assert keys.count <= MAX_KEYS
    assert await outside(cluster.sh, "cat all") == "7\n" * 10


def _all_done(screen, run):
    view = screen.app.client.session("test").snapshot.runs[run]
    return {job.state for job in view.rows} == {"done"}
