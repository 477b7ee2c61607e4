from hpctui.drawing.node_text import node_text_of
from hpctui.drawing.pipelines import pipeline_of, pipelines
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, State
from hpctui.model.spec import DependencyKind
from hpctui.ui.graph.cursor import GraphPosition, newest_first
from tests.drawing.shapes import chain, edges_of, fan, graph, random_graph
from tests.ui.graph.snapshots import run_view, snapshot

DIAMOND = graph(a=[], b=["a"], c=["a"], d=["b", "c"])


def pipeline(dag, **states):
    return pipeline_of(snapshot(run_view("r", dag, **states)), "r", "")


def outside(parents, **fields):
    jobs = [JobStatus(job_id, "job", State.PENDING, **fields) for job_id in parents]
    return snapshot(
        outside=jobs, edges={key: tuple((DependencyKind.OK, up) for up in ups) for key, ups in parents.items() if ups}
    )


def test_the_cursor_starts_on_a_failure_or_else_on_what_runs():
    assert GraphPosition(pipeline(DIAMOND, a=State.DONE, c=State.RUNNING)).cursor == "c"
    assert GraphPosition(pipeline(DIAMOND, a=State.DONE, b=State.RUNNING, c=State.FAILED)).cursor == "c"


def test_turning_round_goes_back_the_same_way():
    position = GraphPosition(pipeline(DIAMOND, c=State.RUNNING))
    path = [position.follow_edge(forward) or position.cursor for forward in (True, True, False, False, False, True)]
    assert path == ["d", "d", "c", "a", "a", "c"]


def test_the_arrows_reach_every_node_and_go_sideways_only_along_edges():
    for seed in range(40):
        chart = GraphPosition(pipeline(random_graph(seed))).chart
        edges = {(parent, child) for parent, _, child in edges_of(chart.shown)}
        reached, frontier = set(), [chart.at_end(last=False)]
        while frontier:
            if (key := frontier.pop()) not in reached:
                reached.add(key)
                parent, child = chart.along(key, False), chart.along(key, True)
                assert {(parent, key), (key, child)} - {(key, key)} <= edges
                frontier += [parent, child, chart.beside(key, 1), chart.beside(key, -1)]
        assert reached == set(chart.shown), f"seed {seed}"


def test_a_job_in_a_fold_is_revealed_but_a_whole_run_leaves_it_folded():
    position = GraphPosition(pipeline(fan(30), first=State.DONE, n7=State.FAILED))
    assert len(position.members) == 28
    position.point_at(position.pipeline.jobs["n9"])
    assert list(position.members) == ["n9"]


def test_search_finds_names_and_states():
    position = GraphPosition(pipeline(graph(Sim_10=[], sim_1=[], other=[]), other=State.FAILED))
    assert position.matches(" SIM_1 ") == ["sim_1", "Sim_10"]
    assert position.matches("failed") == ["other"]
    assert position.matches("") == position.matches("[") == []


def test_a_large_graph_opens_compact():
    assert [GraphPosition(pipeline(dag)).chart.compact for dag in (chain(40), chain(41), fan(500))] == [
        False,
        True,
        False,
    ]


def test_outside_pipelines_are_the_connected_parts():
    found = pipelines(outside({"9": [], "10": ["9"], "11": ["9", "8"], "20": [], "21": ["20"], "30": []}))
    assert [list(each.dag) for each in found] == [["8", "9", "10", "11"], ["20", "21"]]
    assert node_text_of(found[0].jobs_of(["8"]), 0).note == "not seen"


def test_a_lone_job_or_another_users_pipeline_is_listed_only_while_it_is_open():
    seen = outside({"1": [], "2": ["1"], "3": []}, user="bob")
    assert newest_first({"test": seen}, None) == []
    for job_id, keys in ("2", ["1", "2"]), ("3", ["3"]):
        assert [list(each.dag) for each in newest_first({"test": seen}, pipeline_of(seen, "", job_id))] == [keys]


def test_a_growing_pipeline_keeps_the_cursor():
    position = GraphPosition(pipelines(outside({"1": [], "2": ["1"]}))[0])
    position.follow_edge(True)
    (grown,) = pipelines(outside({"1": [], "2": ["1"], "3": ["2"]}))
    assert grown.continues(position.pipeline)
    position.update(grown)
    assert (position.cursor, list(position.chart.shown)) == ("2", ["1", "2", "3"])


def test_a_fan_that_grows_wide_does_not_fold_under_the_cursor():
    position = GraphPosition(pipelines(outside({"1": [], "2": ["1"], "3": ["1"]}))[0])
    position.go("3")
    position.update(pipelines(outside({"1": []} | {str(job_id): ["1"] for job_id in range(2, 20)}))[0])
    assert list(position.members) == ["3"]


def test_an_arrays_time_runs_from_its_first_start():
    tasks = [
        JobStatus("1", "a", State.DONE, IndexSet.of([1]), started=100, ended=130),
        JobStatus("1", "a", State.RUNNING, IndexSet.of([2]), started=140),
        JobStatus("1", "a", State.PENDING, IndexSet.parse("3-9")),
    ]
    assert [node_text_of(jobs, 230).time for jobs in (tasks, tasks[:1], tasks[2:])] == ["2m 10s", "30s", ""]
