import re
from contextvars import Context

import pytest
from textual import events

from hpctui.ui.queue.columns import COLUMNS
from hpctui.ui.queue.table import JobTable
from tests.support.staged import NOW, job, publish, staged

JOBS = [
    job("1", "cherry", "running", started=NOW - 60, queue="gpu"),
    job("2", "apple", "failed", exit_code=3),
    job("3", "banana", "pending"),
]


def names(screen):
    return re.findall(r"(?m)^│[▌ ][● ] +([a-z]+) ", screen.text)


async def test_the_filter_narrows_as_it_is_typed(monkeypatch):
    async with staged(monkeypatch, clusters=("alpha", "beta")) as screen:
        publish(screen, outside=JOBS)
        publish(screen, "beta", outside=[job("4", "date", "failed", queue="gpu")])
        for typed, shown in [
            ("an", ["banana"]),
            ("state:f", ["date", "apple"]),
            ("state:failed queue:gpu", ["date"]),
            ("state:run,pend cluster:al", ["cherry", "banana"]),
            ("", ["cherry", "banana", "date", "apple"]),
        ]:
            await screen.press("escape")
            await screen.type(f"/{typed}")
            await screen.until(lambda shown=shown: names(screen) == shown)


async def test_the_filter_follows_jobs_that_change(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "apple", "running", hosts="N7"), job("2", "banana", "pending")])
        await screen.type("/n7")
        await screen.until(lambda: names(screen) == ["apple"])
        publish(screen, outside=[job("1", "apple", "pending"), job("2", "banana", "running", hosts="N7")])
        await screen.until(lambda: names(screen) == ["banana"])


async def test_any_column_sorts_and_sorts_back(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=JOBS)
        await screen.press("s", "enter")
        await screen.until(lambda: names(screen) == ["apple", "banana", "cherry"])
        await screen.press("s", "enter")
        await screen.until(lambda: names(screen) == ["cherry", "banana", "apple"] and "NAME ↓" in screen.text)
        rows = screen.app.pane.table.rows
        assert all(len(sorted(rows, key=column.order)) == 3 for column in COLUMNS.values())
        assert [row.name for row in sorted(rows, key=COLUMNS["exit_code"].order)][-1] == "apple"


async def test_the_cursor_and_the_marks_stay_on_their_jobs(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=JOBS)
        await screen.select("cherry")
        await screen.press("space")
        publish(
            screen, outside=[job("1", "cherry", "done"), *JOBS[1:], job("8", "x", "running"), job("9", "y", "held")]
        )
        await screen.sees_row("cherry", "●", state="done")
        assert screen.row("banana").startswith("│▌ ")


async def test_a_pending_array_of_100000_tasks_is_one_row_even_when_open(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("5", "many", "running", "1"), job("5", "many", "pending", "2-100000")])
        await screen.sees_row("many", "0/100000")
        await screen.press("enter")
        await screen.sees_row("[2-100000]", state="pending")
        await screen.sees("99,999 pending")
        assert len(screen.app.pane.table.rows) == 3


async def test_a_key_draws_two_rows_and_an_unchanged_poll_none(monkeypatch):
    jobs = [job(str(n), f"j{n}", "held") for n in range(1, 5000)]
    async with staged(monkeypatch) as screen:
        publish(screen, outside=jobs)
        await screen.sees("4,999 held", "No log yet")
        await screen.pilot.pause()
        drawn, render = [], JobTable.render_line
        monkeypatch.setattr(JobTable, "render_line", lambda table, y: drawn.append(y) or render(table, y))
        publish(screen, outside=list(jobs))
        screen.app.tick()
        await screen.pilot.pause()
        assert drawn == []
        await screen.press("down")
        await screen.pilot.pause()
        assert sorted(set(drawn)) == [0, 1]


@pytest.mark.parametrize("name", ["[red]x", "[/x]", "a[b", "größe 計算", "tail\\", "\x1b[2J\x1b]0;t\x07", "one\ntwo"])
async def test_names_show_as_text_everywhere(monkeypatch, name):
    shown = name.replace("\x1b", "␛").replace("\x07", "�").replace("\n", "↵")
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", name, "pending", reason=name, queue=name)], notices=(name,))
        await screen.sees_row(shown, state="pending")
        await screen.sees(f"pending: {shown}", f"{shown} ─╯")
        await screen.press("tab")
        await screen.sees(f"queue {shown}")
        for key, title in (("c", "Cancel 1 job?"), ("a", "Alter 1 job?")):
            await screen.press(key)
            await screen.sees(title, f"1 ({shown})")
            assert "\x1b" not in screen.text
            await screen.press("escape")
        await screen.press("u")
        await screen.sees(f"1 ({shown}): is pending, not held")
        assert "\x1b" not in screen.text


async def test_pasted_text_triggers_nothing(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=JOBS)
        await screen.sees_row("cherry")
        screen.app.post_message(events.Paste("cy\nxyq"))
        await screen.press("down")
        assert len(screen.app.screen_stack) == 1
        assert not screen.app.client.session("alpha").executed


async def test_read_only_says_why_a_key_does_nothing(monkeypatch):
    async with staged(monkeypatch, read_only=True) as screen:
        publish(screen, outside=JOBS)
        await screen.sees_row("cherry")
        for key in "churxa":
            screen.app.clear_notifications()
            await screen.no_longer_sees("started with --read-only")
            await screen.press(key)
            await screen.sees("started with --read-only")


async def test_help_palette_copying_and_the_mouse(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("7", "one", "pending", "3", stdout="o_%a.txt", workdir="/w"), *JOBS])
        await screen.select("one")
        await screen.press("question_mark")
        await screen.sees("state:failed,blocked", "load older history", "queue.history")
        await screen.press("escape", "y")
        assert screen.app.clipboard == "7_3"
        await screen.press("Y")
        assert screen.app.clipboard == "/w/o_3.txt"
        await screen.pilot.click(JobTable, offset=(10, 0))
        await screen.until(lambda: screen.row("cherry").startswith("│▌"))
        await screen.press("ctrl+p")
        await screen.type("cancel")
        await screen.sees("Cancel")
        await screen.until(lambda: "Theme" not in screen.text)
        await screen.press("enter")
        await screen.sees("Cancel 1 job?", "(cherry)")


@pytest.mark.parametrize("others", [0, 30_000])
async def test_keys_that_arrive_in_one_burst_take_effect_in_turn(monkeypatch, others):
    async with staged(monkeypatch) as screen:
        ended = [job(str(n + 10), "old", "done") for n in range(others)]
        publish(screen, outside=[*JOBS, job("4", "hula", "pending"), *ended])
        await screen.sees_row("hula")
        screen.burst("/hula", "enter", "c")
        await screen.sees("Cancel 1 job?", "(hula)")
        assert not screen.app.client.session("alpha").executed


async def test_a_poll_from_outside_the_app_is_shown_and_one_after_its_end_is_harmless(monkeypatch):
    async with staged(monkeypatch) as screen:
        Context().run(publish, screen, outside=JOBS, notices=("from elsewhere",))
        await screen.sees("cherry", "from elsewhere")
    Context().run(publish, screen, outside=[], notices=("too late",))
    assert screen.app.watchers.snapshots["alpha"].outside == JOBS


async def test_a_filtered_array_does_not_pass_for_the_whole(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("5", "many", "done", "1-3"), job("5", "many", "pending", "4-20"), *JOBS])
        await screen.type("/state:done")
        await screen.sees_row("many", "3 of 20 match")


async def test_the_arrows_move_while_the_filter_is_typed(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=JOBS)
        await screen.type("/state:f,p")
        await screen.sees("esc clear")
        await screen.press("down")
        await screen.sees_row("apple", "▌")


@pytest.mark.parametrize(
    ("elapsed", "limit", "shown"),
    [(88, 600, " 1m / 10m "), (9, 600, " 9s / 10m "), (43_000, 84_600, " 11h / 23h30m "), (3700, 7200, " 1h1m / 2h ")],
)
async def test_a_time_limit_is_never_cut(monkeypatch, elapsed, limit, shown):
    async with staged(monkeypatch, (80, 24)) as screen:
        publish(screen, outside=[job("1", "long", "running", started=NOW - elapsed, time_limit=limit)])
        await screen.sees_row("long", shown)


async def test_an_array_that_opens_keeps_its_ids_and_comes_into_view(monkeypatch):
    async with staged(monkeypatch, (80, 24)) as screen:
        live = [job(str(n), "first", "running") for n in range(10, 19)]
        publish(screen, outside=[*live, job("69", "many", "pending", "9-12")])
        await screen.select("many")
        await screen.press("enter")
        await screen.sees_row("[12]", "69_12")


async def test_a_click_on_a_view_shows_that_view(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=JOBS)
        await screen.sees("─ Log  Details  Script")
        y, line = next(each for each in enumerate(screen.text.split("\n")) if "─ Log  " in each[1])
        for view, column in (("Script", 0), ("Log", 2), ("Details", 0), ("Details", 6)):
            await screen.pilot.click(offset=(line.index(view) + column, y))
            assert screen.app.inspector.view == view
        await screen.press("j")
        await screen.sees_row("banana", "▌")
