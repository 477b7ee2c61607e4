"""What the keys that act on jobs ask, and when."""

import asyncio

import pytest
from textual.notifications import Notification, Notify

from hpctui.api import controlling, rerunning
from hpctui.model.errors import Unreachable
from hpctui.model.job import Cause
from hpctui.model.results import Outcome
from hpctui.model.spec import DependencyKind
from hpctui.operations.rerun import Rerun
from hpctui.ui.dialogs.confirm import Confirm
from tests.support.staged import job, publish, staged


@pytest.mark.parametrize(
    ("key", "slow", "waiting"),
    [("x", "cleaning.cleanable", "Looking for its files"), ("r", "rerunning.plan_rerun", "Finding out")],
)
async def test_a_question_never_comes_up_among_other_keys(monkeypatch, key, slow, waiting):
    calls = []

    async def never(*_, **__):
        calls.append("began")
        try:
            await asyncio.Event().wait()
        finally:
            calls.append("ended")

    monkeypatch.setattr(f"hpctui.api.{slow}", never)
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("2", "apple", "failed")])
        await screen.sees_row("apple")
        screen.burst(key, key, "/my")
        await screen.sees(waiting)
        screen.burst("escape")
        await screen.until(lambda: calls == ["began", "ended"] and len(screen.app.screen_stack) == 1)
        assert not screen.app.pane.view.query


async def test_a_task_that_is_marked_twice_is_rerun_once(monkeypatch):
    async def plan(session, jobs, force):
        return Rerun(session, jobs)

    monkeypatch.setattr(rerunning, "plan_rerun", plan)
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("5", "many", "failed", "1-3")])
        await screen.sees_row("many")
        screen.burst("enter", "  ")
        await screen.sees("2 marked")
        await screen.press("r")
        await screen.sees("Rerun 3 tasks?", "y yes")
        await screen.press("tab")
        await screen.sees("enter yes")


async def test_altering_shows_only_what_all_share_and_reports_on_every_cluster(monkeypatch):
    async def alter(session, jobs, changes):
        if session.name == "alpha":
            raise Unreachable("the link is down")
        return [Outcome(each, True, f"changed to {changes.time}") for each in jobs]

    monkeypatch.setattr(controlling, "alter", alter)
    async with staged(monkeypatch, clusters=("alpha", "beta")) as screen:
        publish(screen, outside=[job("2", "one", "pending", time_limit=600, memory=2048)])
        publish(screen, "beta", outside=[job("1", "two", "pending", time_limit=60, memory=2048)])
        await screen.sees("2 pending")
        await screen.press("*", "a")
        await screen.sees("time     as before", "memory   2G")
        await screen.type("5m\n")
        await screen.sees("(one): the link is down", "(two): changed to 5m")


@pytest.mark.parametrize(
    ("fields", "read_only", "headline"),
    [
        ({"state": "failed", "exit_code": 3}, False, "✗ failed: exit code 3   r reruns it"),
        ({"state": "failed", "exit_code": 3}, True, "✗ failed: exit code 3"),
        ({"state": "failed", "exit_code": 3, "user": "bob"}, False, "✗ failed: exit code 3"),
        ({"state": "held", "reason": "held by you"}, False, "‖ held by you"),
        ({"state": "pending", "cause": Cause.NEVER, "reason": "big"}, False, "never starts: big   a alters it"),
        (
            {"state": "pending", "cause": Cause.NEVER, "reason": "7 failed", "after": ((DependencyKind.OK, "7"),)},
            False,
            "never starts: 7 failed",
        ),
    ],
)
async def test_only_a_key_that_can_help_is_offered(monkeypatch, fields, read_only, headline):
    async with staged(monkeypatch, read_only=read_only) as screen:
        publish(screen, outside=[job("2", "apple", **fields)])
        await screen.sees(f"{headline}{' ' * 20}")


async def test_a_wait_that_ends_below_a_logins_question_is_gone_after_it(monkeypatch):
    asked = asyncio.Event()

    async def refuse(*_):
        await asked.wait()
        raise Unreachable("the link is down")

    monkeypatch.setattr(rerunning, "plan_rerun", refuse)
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("2", "apple", "failed")])
        await screen.sees_row("apple")
        await screen.press("r")
        await screen.sees("Finding out")
        await screen.app.push_screen(Confirm("Trust beta?", []))
        asked.set()
        await screen.sees("the link is down", "Trust beta?")
        await screen.press("n")
        await screen.until(lambda: len(screen.app.screen_stack) == 1)


@pytest.mark.parametrize(
    ("keys", "work"),
    [
        (["cyq"], "Cancel 1 job"),
        (["hq"], "Hold 1 job"),
        (["a5m", "enter", "q"], "Alter 1 job"),
    ],
)
async def test_quitting_asks_before_it_cuts_an_action_short(monkeypatch, keys, work):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(controlling, "control", never)
    monkeypatch.setattr(controlling, "alter", never)
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("2", "apple", "pending")])
        await screen.sees_row("apple")
        screen.burst(*keys)
        await screen.sees("Quit before this is done?", work)
        assert screen.app.return_code is None
        screen.burst("ctrl+q")
        await screen.until(lambda: screen.app.return_code == 0)


async def test_a_dialog_takes_away_only_the_toasts_that_have_been_seen(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "one", "pending")])
        await screen.sees("1 pending")
        for text, title, age in (("old news", "", 9), ("Enter 482", "Logging in", 9), ("just now", "", -600)):
            toast = Notification(text, title, timeout=600)
            toast.raised_at -= age
            screen.app.post_message(Notify(toast))
        await screen.sees("old news")
        await screen.press("c")
        await screen.sees("Cancel 1 job?", "Enter 482", "just now")
        await screen.no_longer_sees("old news")
        await screen.press("escape")
        await screen.no_longer_sees("Cancel 1 job?")
        await screen.sees("Enter 482", "just now")
