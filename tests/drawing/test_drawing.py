import random
import sys

import pytest
from rich.cells import cell_len

from hpctui.drawing.boxes import LIT
from hpctui.drawing.dag import DagNode
from hpctui.drawing.diagram import Drawing, legend
from hpctui.drawing.layout import lay_out
from hpctui.drawing.node_text import NodeText, box_width, label_width, node_text_of
from hpctui.drawing.spans import ERROR
from hpctui.model.job import JobStatus, State
from hpctui.model.spec import DependencyKind
from tests.drawing import shapes
from tests.drawing.reading import read_edges
from tests.drawing.shapes import edges_of, graph, random_graph


def drawing(dag, selected=None, compact=False, states=None):
    layout = lay_out(dag, label_width if compact else box_width, compact=compact)
    return Drawing(
        layout, lambda key: node_text_of([JobStatus("1", key, (states or {}).get(key, State.PENDING))], 0), selected
    )


def plain(lines):
    return ["".join(text for text, _ in line) for line in lines]


def edges_in_style(lines, wanted):
    styles = [[style for text, style in line for _ in text] for line in lines]
    return read_edges(plain(lines), lambda x, y: styles[y][x] == wanted)[1]


@pytest.mark.parametrize("compact", [False, True])
def test_the_edges_that_can_be_read_from_a_drawing_are_exactly_those_of_the_graph(compact):
    met = set()
    for seed in range(250):
        dag = random_graph(seed)
        drawn = drawing(dag, random.Random(seed).choice([None, *dag]), compact)
        lines = plain(drawn.lines()[1])
        assert read_edges(lines) == (set(dag), edges_of(dag)), f"seed {seed}"
        met |= {mark for mark in ("─│─", "#1", "═", "┼") if any(mark in line for line in lines)}
        met |= {"detour" for column in drawn.layout.columns for net in column.nets if net.detour}
    assert met == {"─│─", "#1", "═", "┼", "detour"}, "the seeds must reach the hard cases"


def test_the_reader_sees_the_false_edge_that_a_shared_line_suggests():
    crossing = ["[a]───┐", "[b]───│─▶[c]", "      └─▶[d]"]
    assert read_edges(crossing)[1] == [("a", DependencyKind.OK, "d"), ("b", DependencyKind.OK, "c")]
    assert ("a", DependencyKind.OK, "c") in read_edges([line.replace("│", "┼") for line in crossing])[1]


@pytest.mark.parametrize("compact", [False, True])
def test_exactly_the_edges_of_the_selected_node_are_highlighted(compact):
    for seed in range(80):
        dag = random_graph(seed)
        selected = random.Random(seed).choice(list(dag))
        own = [edge for edge in edges_of(dag) if selected in (edge[0], edge[2])]
        assert edges_in_style(drawing(dag, selected, compact).lines()[1], LIT) == own, f"seed {seed}"


def test_highlights_show_without_colour():
    dag = graph(a=[], b=["a"], c=["a"])
    assert plain(drawing(dag, "c", compact=True).lines()[1]) == ["      ┌─▶[◷ b]", "[◷ a]━┷━▶[◷ c]"]


def test_the_way_from_a_failure_to_what_it_blocks_stands_out():
    dag = graph(a=[], b=[], c=["a", "b"], d=["c"], e=["b"], tidy=[(DependencyKind.ANY, "a")])
    states = {"a": State.FAILED, "b": State.DONE, "c": State.BLOCKED, "d": State.BLOCKED}
    _, lines = drawing(dag, states=states).lines()
    assert edges_in_style(lines, ERROR) == [("a", DependencyKind.OK, "c"), ("c", DependencyKind.OK, "d")]
    text = "\n".join(plain(lines))
    assert [name for name in dag if f"╭╌ {name} ╌" in text] == ["c", "d"]


def test_a_window_shows_the_same_as_that_part_of_the_whole():
    for seed in range(40):
        chance, dag = random.Random(seed), random_graph(seed)
        drawn = drawing(dag, chance.choice(list(dag)), compact=seed % 2 == 0)
        whole = plain(drawn.lines()[1])
        x, y = chance.randrange(drawn.layout.width), chance.randrange(drawn.layout.height)
        origin, part = drawn.lines(range(y, y + 7), range(x, x + 50))
        seen = [line[x - origin : x - origin + 50].rstrip() for line in plain(part)]
        assert seen == [line[x : x + 50].rstrip() for line in [*whole, *[""] * 7][y : y + 7]]


def test_a_window_asks_only_about_nodes_near_it():
    asked = set()
    layout = lay_out(shapes.layers(2000), box_width)
    Drawing(layout, lambda key: asked.add(key) or NodeText()).lines(range(20, 40), range(1000, 1120))
    assert 0 < len(asked) < 120


@pytest.mark.parametrize("state", State)
@pytest.mark.parametrize("tasks", [None, 100_000])
def test_every_state_shows_in_full_in_a_box_of_one_size(state, tasks):
    layout = lay_out({"a": DagNode("a", tasks=tasks)}, box_width)
    lines = plain(Drawing(layout, lambda _: NodeText({state: 100}, time="12d 23h")).lines()[1])
    assert f"{state.glyph} {state}" in lines[1] and "12d 23h" in lines[2]
    assert ("/100" in lines[1]) == bool(tasks)
    assert {cell_len(line) for line in lines} == {layout.width}


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("name", ["解析データ", "解" * 40, "x" * 200, "\x1b[2Jgone\n", "[red]x", "é́"])
def test_any_name_keeps_the_lines_straight(name, compact):
    drawn = drawing({"a": DagNode(name), "b": DagNode("b", ((DependencyKind.OK, "a"),))}, compact=compact)
    lines = plain(drawn.lines()[1])
    assert {cell_len(line) for line in lines} == {drawn.layout.width}
    assert all(line.isprintable() for line in lines)


def test_there_is_a_legend_unless_all_edges_are_plain():
    assert not legend(drawing(graph(a=[], b=["a"])).layout)
    mixed = drawing(graph(a=[], b=["a"], c=[(DependencyKind.FAILED, "a")]))
    assert plain([legend(mixed.layout)]) == ["──▶ after success  ┄✗▶ after failure"]


LARGE = [shapes.chain, shapes.fan, shapes.layers, shapes.ladder, shapes.far]


def work(dag):
    """The lines of Python that laying out and drawing take, which unlike time is the same on every machine."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        drawn = drawing(dag)
        drawn.lines()
    finally:
        sys.settrace(before)
    return count, drawn.layout.width * drawn.layout.height


@pytest.mark.parametrize("shape", LARGE)
def test_work_and_canvas_grow_in_step_with_the_graph(shape):
    (small_work, small_area), (large_work, large_area) = work(shape(200)), work(shape(2000))
    assert large_work <= 12 * small_work
    assert large_area <= 16 * small_area


@pytest.mark.parametrize("shape", LARGE)
def test_large_graphs_can_be_read_back_too(shape):
    dag = shape(200)
    assert read_edges(plain(drawing(dag, compact=True).lines()[1])) == (set(dag), edges_of(dag))
