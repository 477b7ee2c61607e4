"""What rows say of arrays and failures, and what stays in reach on a small screen."""

from hpctui.drawing.spans import tasks_bar
from hpctui.model.job import State
from tests.support.dashboard import dashboard, outside
from tests.support.staged import NOW, job, publish, staged


async def test_an_array_counts_what_is_done_and_names_the_exception(monkeypatch):
    failed = [job("7", "fit", "failed", n, exit_code=1, exception="KeyError") for n in ("23", "24")]
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("7", "fit", "done", "1-22"), *failed])
        await screen.sees_row("fit", "✗ failed", " 22/24", "✗ 2 KeyError")


def test_a_bar_tells_cancelled_from_failed_without_colour():
    bar = tasks_bar({State.PENDING: 4, State.FAILED: 1, State.CANCELLED: 2, State.DONE: 3}, 10)
    assert "".join(text for text, _ in bar) == "■■■□□×····"


async def test_an_array_that_runs_in_part_says_why_the_rest_waits(monkeypatch):
    rows = [job("7", "fit", "running", "1", started=NOW - 5), job("7", "fit", "pending", "2-9", reason="at a limit")]
    async with staged(monkeypatch) as screen:
        publish(screen, outside=rows)
        await screen.sees_row("fit", "8 pending: at a limit")


async def test_an_array_gives_a_reason_with_the_tasks_that_it_belongs_to(monkeypatch):
    rows = [job("7", "fit", "pending", "1-5", reason="at a limit"), job("7", "fit", "cancelled", "6")]
    async with staged(monkeypatch) as screen:
        publish(screen, outside=rows)
        await screen.sees_row("fit", "1 cancelled, 5 pending: at a limit")


async def test_an_outside_dag_is_one_row_that_opens(monkeypatch):
    nodes = (("skim", ()), ("merge", ("skim",)))
    rows = [job("7", "ana.dag", "running", nodes_of_dag=nodes), job("8", "skim", "running", dag="7")]
    async with staged(monkeypatch) as screen:
        publish(screen, outside=rows)
        await screen.sees_row("ana.dag", " 0/2")
        assert not screen.row("skim")
        await screen.press("enter")
        await screen.sees_row("skim", state="running")
        await screen.sees_row("merge")


async def test_a_small_screen_keeps_the_cluster_and_the_cursor(monkeypatch):
    async with staged(monkeypatch, (120, 50), ("alpha", "beta")) as screen:
        publish(screen, outside=[job(str(n), f"job{n:02}", "pending") for n in range(1, 21)])
        publish(screen, "beta")
        await screen.sees_row("job01")
        await screen.press("G")
        await screen.pilot.resize_terminal(80, 24)
        await screen.until(lambda: screen.row("job01").startswith("│▌") and len(screen.row("job01")) == 80)
        assert " alpha " in screen.row("job01")


async def test_a_click_in_the_bottom_line_presses_that_key(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "fit", "pending")])
        await screen.sees("c cancel")
        await screen.pilot.click(offset=(screen.text.splitlines()[-1].index("cancel"), 35))
        await screen.sees("Cancel 1 job?")


async def test_a_new_compose_shows_no_error(local, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with dashboard(pane="compose") as screen:
        await screen.sees("adds a job")
        await screen.until(lambda: screen.app.pane.session.current)
        await screen.pilot.pause()
        assert "✗" not in screen.text, screen.text
        await screen.press("n")
        await screen.sees("#!/bin/bash")
        assert "✗" not in screen.text
        await screen.press("ctrl+s")
        await screen.sees("has nothing to run")


async def test_an_array_that_went_in_by_parts_counts_its_other_ids(local):
    run = await outside(local.finish, "{sweep: {t: [5m, 6m, 7m]}, time: $t, run: 'true'}")
    async with dashboard() as screen:
        await screen.sees_row(run, "1 +2")


async def test_a_run_from_another_terminal_shows_before_the_next_poll(local):
    local.configure(poll="10m")
    async with dashboard() as screen:
        await screen.sees("No jobs")
        await screen.sees_row(await outside(local.submit, "{run: 'true', hold: true}"), state="held")
