import re
import time

import pytest

from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.selection import Selection
from hpctui.model.spec import DependencyKind
from hpctui.ui.graph import chart
from tests.drawing import shapes
from tests.drawing.reading import read_edges
from tests.drawing.shapes import graph
from tests.support.dashboard import dashboard, outside
from tests.support.staged import job, publish, staged
from tests.support.waiting import eventually
from tests.ui.graph.snapshots import run_view, snapshot

DIAMOND = graph(prepare=[], left=["prepare"], right=["prepare"], report=["left", "right"])
FLOW = """
name: align
jobs:
  prepare: {run: echo seeds are ready}
  simulate: {after: [prepare], array: 1-4, run: 'echo "task $HPCTUI_INDEX gave up"; test $HPCTUI_INDEX != 3'}
  baseline: {after: [prepare], run: echo still at it; sleep 300}
  report: {after: [simulate, baseline], run: "true"}
"""


@pytest.fixture
def invented(local, monkeypatch):
    """Shows the dashboard invented snapshots, in place of those of a cluster."""
    monkeypatch.setattr("hpctui.ui.clusters.ClusterWatchers.start", lambda *_, **__: None)

    async def show(screen, *views, **fields):
        screen.app.watchers.snapshots["test"] = snapshot(*views, **fields)
        screen.app.show_snapshots(screen.app.watchers.snapshots)
        await screen.pilot.pause()

    return show


def drawn_edges(screen):
    area = screen.app.pane.canvas.region
    lines = [line[area.x : area.right] for line in screen.text.splitlines()[area.y : area.bottom]]
    return read_edges([re.sub(r"(?<=[a-z]) (?=[0-9]+ [─━])", "_", line) for line in lines])[1]


async def test_following_a_run_from_its_failure_to_a_cancel(local):
    run = await outside(local.submit, FLOW)
    async with dashboard(size=(80, 24)) as screen:
        await screen.select("baseline")
        await screen.press("2")
        await screen.sees("┏━ baseline", "still at it", "✗ 1 failed", "3/4", "╭╌ report ╌", "⊗ blocked")
        await screen.press("up")
        await screen.sees("┏━ simulate", "task 3 gave up", "exit code 1")
        await screen.press("left")
        await screen.sees("┏━ prepare", "seeds are ready")
        await screen.press("right", "down", "c")
        await screen.sees("Cancel")
        await screen.press("y")
        await screen.sees("⊘ cancelled")
    states = await outside(local.states, run)
    assert (states["baseline"], states["simulate[1]"]) == ("cancelled", "done")


async def test_a_chain_from_plain_sbatch_is_drawn_also_after_its_dependencies_hold(slurm):
    submit = "sbatch --parsable --time 5 --mem 10M"
    first, second, third = slurm.sh(f"""
        a=$({submit} -J first --hold --wrap true)
        b=$({submit} -J second --dependency afterok:$a --wrap true)
        c=$({submit} -J third --dependency afterany:$b --wrap 'sleep 200')
        echo $a $b $c""").split()
    edges = [
        (f"first_{first}", DependencyKind.OK, f"second_{second}"),
        (f"second_{second}", DependencyKind.ANY, f"third_{third}"),
    ]
    try:
        async with dashboard() as screen:
            await screen.press("slash")
            await screen.type(f"id:{first}\n")
            await screen.select("first")
            await screen.press("2")
            await screen.sees(f"┏━ first {first}", "‖ held")
            assert drawn_edges(screen) == edges
            await screen.press("u")
            await screen.sees("✓ 2 done", "▶ 1 running")
            assert (await outside(slurm.sh, f"squeue -h -j {third} -o %E")).strip() == "(null)"
            assert drawn_edges(screen) == edges
    finally:
        slurm.sh(f"scancel {first} {second} {third}")


@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_the_look(invented, size):
    dag = graph(
        fetch=[],
        trim=["fetch"],
        index=["fetch"],
        align=[(DependencyKind.EACH, "trim")],
        tidy=[(DependencyKind.ANY, "index")],
    )
    states = {"fetch": State.DONE, "trim": State.FAILED, "index": State.RUNNING, "align": State.BLOCKED}
    async with dashboard(size, pane="graph") as screen:
        await screen.sees("No runs yet. Press n")
        await invented(screen, run_view("rna-7f3k", dag, **states))
        await screen.matches("graph")
        await screen.press("z")
        await screen.matches("graph-compact")


async def test_it_opens_on_the_newest_live_run_and_steps_through_the_others(invented):
    views = run_view("old", DIAMOND, 1), run_view("live", DIAMOND, 2), run_view("ended", DIAMOND, 3, State.DONE)
    async with dashboard(pane="graph") as screen:
        await invented(screen, *views)
        await screen.sees("live (2 of 3)")
        await screen.press("]")
        await screen.sees("old (3 of 3)")
        await invented(screen, *views, run_view("newer", DIAMOND, 4))
        await screen.sees("old (4 of 4)")
        await screen.press("]", "]", "[")
        await screen.sees("newer (1 of 4)")
        await invented(screen)
        await screen.sees("No runs yet")
        assert screen.app.pane.selections() == []


async def test_a_fan_unfolds_and_search_looks_inside(invented):
    async with dashboard(pane="graph") as screen:
        await invented(screen, run_view("wide", shapes.fan(102), first=State.DONE, n77=State.FAILED))
        await screen.sees("┏━ ▸ n* ×100", " 0/100", "✗ 1 failed")
        assert len(screen.app.pane.selections()[0].jobs) == 100
        assert screen.app.selection.title == "n77"
        await screen.press("4", "2")
        await screen.sees("┏━ ▸ n* ×100")
        await screen.press("enter", "down")
        await screen.sees("┏━ n1 ")
        await screen.press("enter", "slash")
        await screen.type("n9")
        await screen.sees("┏━ n9 ", "1 of 11")
        await screen.press("up")
        await screen.sees("┏━ n99 ")
        await screen.press("escape")
        await screen.sees("┏━ ▸ n* ×100")
        await screen.type("/failed\n")
        await screen.sees("┏━ n77 ")
        assert [job.name for job in screen.app.pane.selections()[0].jobs] == ["n77"]
        await screen.press("right")
        await screen.sees("┏━ last ")


async def test_a_change_of_state_does_not_lay_2000_nodes_out_again(invented, monkeypatch):
    layouts, lay_out = [], chart.lay_out
    monkeypatch.setattr(chart, "lay_out", lambda *given, **named: layouts.append(1) or lay_out(*given, **named))
    dag = shapes.layers(2000)
    async with dashboard(pane="graph") as screen:
        await invented(screen, run_view("large", dag))
        await screen.sees("[◷ n")
        await screen.type("/n1999\n")
        await screen.sees("◷ n1999")
        await invented(screen, run_view("large", dag, n1999=State.RUNNING))
        await screen.sees("▶ n1999")
        await screen.press("left", "g", "pagedown", "G", "shift+left", "1", "2")
        await screen.sees("╭─ large")
        assert len(layouts) == 1


async def test_nothing_is_repainted_while_nothing_changes(invented, monkeypatch):
    async with dashboard(pane="graph") as screen:
        await invented(screen, run_view("calm", DIAMOND))
        await screen.sees("┏━ prepare")
        pane, repainted = screen.app.pane, []
        for widget in pane.walk_children(with_self=True):
            monkeypatch.setattr(widget, "refresh", lambda *_, widget=widget, **__: repainted.append(widget))
        pane.tick()
        pane.show({"test": snapshot(run_view("calm", DIAMOND))})
        assert repainted == []
        monkeypatch.undo()


async def test_a_stale_snapshot_says_so_and_its_times_stand_still(invented):
    taken = int(time.time()) - 200
    job = JobStatus("7", "train", State.RUNNING, started=taken - 65)
    async with dashboard(pane="graph") as screen:
        await invented(screen, outside=[job], taken=taken, error="no route")
        screen.app.pane.enter(Selection("test", "train", [job]))
        await screen.sees("┏━ train 7", "as of 3m ago", " 1m 5s ")


async def test_names_stay_text(invented):
    jobs = [JobStatus("1", "[/x]\x1b[2J", State.RUNNING), JobStatus("2", "[red]解析", State.PENDING, reason="[/y]")]
    async with dashboard(pane="graph") as screen:
        await invented(screen, outside=jobs, edges={"2": ((DependencyKind.OK, "1"),)})
        await screen.sees("╭─ [/x]␛[2J 1  as last seen  ▶", "╭─ [red]解析 2")
        await screen.press("right")
        await screen.sees("[/y]  after [/x]␛[2J 1")


async def test_a_click_selects(invented):
    async with dashboard(pane="graph") as screen:
        await invented(screen, run_view("calm", DIAMOND))
        await screen.sees("╭─ right")
        y, line = next((y, line) for y, line in enumerate(screen.text.splitlines()) if "╭─ right" in line)
        await screen.pilot.click(offset=(line.index("right"), y))
        await screen.sees("┏━ right")


async def test_a_dag_from_plain_condor_submit_dag_grows_as_its_nodes_are_submitted(use_cluster):
    condor = use_cluster("htcondor")
    said = condor.sh("""
        node() { printf '%s\\n' 'executable = /bin/sleep' "arguments = $2" "hold = $3" queue > $1.sub; }
        node first 0 True; node second 200 False
        printf '%s\\n' 'JOB first first.sub' 'JOB second second.sub' 'PARENT first CHILD second' > flow.dag
        condor_submit_dag flow.dag""")
    dagman = re.search(r"cluster ([0-9]+)", said)[1]

    def node(name):
        return condor.sh(f"condor_q -constraint 'DAGManJobId == {dagman} && DAGNodeName == \"{name}\"' -af ClusterId")

    try:
        first = (await outside(eventually, lambda: node("first"))).strip()
        async with dashboard() as screen:
            await screen.type(f"/id:{first}\n")
            await screen.sees("‖ held")
            await screen.until(lambda: screen.app.selection and screen.app.selection.jobs[0].id == first)
            await screen.press("2", "u")
            second = (await outside(eventually, lambda: node("second"))).strip()
            await screen.sees(f" {second} ─", "✓ done")
            ((parent, kind, child),) = drawn_edges(screen)
            assert (parent.split("_")[-1], kind, child.split("_")[-1]) == (first, DependencyKind.OK, second)
        async with dashboard() as screen:  # opened after the parent has left the queue
            await screen.type(f"/id:{second}\n")
            await screen.until(lambda: screen.app.selection and screen.app.selection.jobs[0].id == second)
            await screen.press("2")
            await screen.sees(f" {first} ─", "✓ done")
    finally:
        condor.sh(f"condor_rm {dagman}; true")


async def test_a_burst_of_keys_searches_and_then_acts_on_what_was_found(monkeypatch):
    async with staged(monkeypatch) as screen:
        child = job("2", "church", "pending")
        publish(screen, outside=[job("1", "first", "running"), child], edges={"2": ((DependencyKind.OK, "1"),)})
        await screen.sees_row("church")
        screen.burst("2", "/chu", "enter", "c")
        await screen.sees("Cancel 1 job?", "2 (church)")
        assert not screen.app.client.session("alpha").executed


async def test_a_pending_job_that_never_starts_has_a_broken_frame(monkeypatch):
    async with staged(monkeypatch) as screen:
        child = job("2", "child", "pending", cause=Cause.NEVER)
        publish(screen, outside=[job("1", "first", "failed"), child], edges={"2": ((DependencyKind.OK, "1"),)})
        await screen.select("first")
        await screen.press("2")
        await screen.sees("┏━ first", "╭╌ child")


async def test_a_run_from_the_store_is_not_passed_off_as_current(invented):
    async with dashboard(pane="graph") as screen:
        await invented(screen, run_view("flow", DIAMOND), taken=None)
        await screen.sees("as last seen")


async def test_a_graph_that_is_wider_than_the_screen_says_so(invented):
    steps = [f"a_long_name_{n}" for n in range(12)]
    async with dashboard(size=(80, 24), pane="graph") as screen:
        await invented(screen, run_view("flow", graph(**{name: steps[:at][-1:] for at, name in enumerate(steps)})))
        await screen.sees("more ▸")
