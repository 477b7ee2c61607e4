"""Clean and cancel act on what was listed, and on nothing else."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from hpctui.api.client import Client
from hpctui.api.targets import resolve
from hpctui.model.errors import Refused
from hpctui.model.results import FILE_KINDS
from hpctui.operations.clean import clean, cleanable
from hpctui.operations.control import control
from hpctui.tracking.poll import poll
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted
from tests.support.waiting import eventually


@asynccontextmanager
async def listed(text):
    """The connection and the jobs, as a confirmation has them while it is open."""
    client = Client()
    try:
        [target] = await resolve(client, [text])
        yield client.session(target.cluster), target.jobs
    finally:
        await client.close()


def test_cancel_removes_nothing_and_clean_only_our_files_of_ended_jobs(local):
    run = local.submit(counted({"ended": {"run": "echo x > ended.out"}, "live": {"run": "echo partial; sleep 600"}}))
    local.reaches(run, {"ended": "done", "live": "running"})
    home = f"hpctui-runs/{run}"
    local.sh(f"mkdir -p hpctui-runs/mine-2222/logs; touch hpctui-runs/mine-2222/logs/a.out {home}/logs/ended.csv")
    eventually(lambda: local.sh(f"cat {home}/logs/live.out"))
    before = local.files()
    for refused in (run, f"{run}/live", "mine-2222"):
        hpctui("clean", refused, "--yes", "--force", code=1)
    preview = hpctui("clean", f"{run}/ended", "--dry-run").stdout.replace(f"{local.workdir}/", "").split()
    assert preview == [f"{home}/logs/ended.err", f"{home}/logs/ended.out", f"{home}/try1/scripts/ended.sh"]
    hpctui("clean", f"{run}/ended", "--yes")
    assert before - local.files() == set(preview)
    hpctui("cancel", run)
    assert local.sh(f"cat {home}/logs/live.out") == "partial\n"


@pytest.mark.parametrize("link", ["logs", "logs/a.out", "try1/scripts", "try1", "."])
def test_clean_follows_no_link_out_of_the_runs_folder(local, link):
    run = local.finish(counted({"a": {}}))
    local.sh(f'link=$(realpath hpctui-runs/{run}/{link}); mv "$link" kept; ln -s "$PWD/kept" "$link"')
    kept = {path for path in local.files() if path.startswith("kept")}
    hpctui("clean", run, "--forget", "--yes", code=None)
    assert kept
    assert kept <= local.files()


async def test_a_link_that_appears_after_the_preview_is_not_followed_either(local):
    run = await asyncio.to_thread(local.finish, counted({"a": {}}))
    async with listed(run) as (connection, jobs):
        found = await cleanable(connection, jobs)
        local.sh(f"mv hpctui-runs/{run}/logs kept; ln -s ../../kept hpctui-runs/{run}/logs")
        with pytest.raises(Refused):
            await clean(found, FILE_KINDS)
    assert "kept/a.out" in local.files()


async def test_a_rerun_behind_an_open_confirmation_is_neither_cleaned_nor_cancelled(local):
    run = await asyncio.to_thread(local.submit, counted({"a": {"run": UNTIL_GO}}))
    await asyncio.to_thread(local.reaches, run, {"a": "running"})
    async with listed(run) as (connection, running):
        await asyncio.to_thread(hpctui, "cancel", run)
        await asyncio.to_thread(hpctui, "wait", run, code=1)
        cancelled = (await poll(connection, [run])).runs[run].rows
        found = await cleanable(connection, cancelled)
        await asyncio.to_thread(hpctui, "rerun", run)
        await asyncio.to_thread(local.reaches, run, {"a": "running"})
        await control(connection, "cancel", running)
        await clean(found, FILE_KINDS)
        with pytest.raises(Refused, match="is running"):
            await cleanable(connection, cancelled)
    assert await asyncio.to_thread(local.states, run) == {"a": "running"}
    assert local.sh(f"ls hpctui-runs/{run}/logs").split() == ["a.try2.err", "a.try2.out"]


def test_cancel_stops_three_live_jobs_and_says_that_the_fourth_has_ended(slurm):
    jobs = {"a": {}, "b": {"after": "a", "run": "sleep 600"}, "c": {"after": "b"}, "d": {"after_any": "b"}}
    run = slurm.submit(counted(jobs))
    slurm.reaches(run, {"a": "done", "b": "running"})
    said = hpctui("cancel", run).stdout.replace(f"{run}/", "").replace("is being ", "").splitlines()
    assert said == ["a: already ended (done)", "b: cancelled", "c: cancelled", "d: cancelled"]
    eventually(lambda: run not in slurm.sh("squeue --me -h -o %o"))


def test_an_id_stands_for_the_last_job_that_got_it(local, tmp_path):
    old = local.finish(counted({"old": {}}))
    ended = local.jobs(old)["old"]
    eventually(lambda: not next(tmp_path.glob("xdg-state/hpctui/local/*/")).joinpath("1.0.lock").exists())
    local.sh("sleep 1; rm $XDG_STATE_HOME/hpctui/local/*/queue.db")
    new = local.submit(counted({"new": {"run": UNTIL_GO}}))
    local.reaches(new, {"new": "running"})
    assert local.jobs(new)["new"]["id"] == ended["id"]
    assert hpctui("cancel", old).stdout == f"{old}/old: already ended (done)\n"
    assert local.states(ended["id"]) == {"new": "running"}
