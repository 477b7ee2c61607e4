"""Exports a whole graph as a text drawing or in Graphviz's language, with nothing folded and no name cut."""

from collections.abc import Callable, Mapping
from functools import partial

from hpctui.drawing.dag import Dag, dag_of
from hpctui.drawing.diagram import Drawing, legend
from hpctui.drawing.layout import lay_out
from hpctui.drawing.node_text import NodeText, box_width, node_text_of, planned_node_text
from hpctui.drawing.pipelines import Pipeline
from hpctui.drawing.spans import done_of_all
from hpctui.model.job import BAD, State
from hpctui.model.spec import DependencyKind
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow

_DOT_EDGES = {
    DependencyKind.ANY: "style=dashed",
    DependencyKind.FAILED: "style=dotted",
    DependencyKind.EACH: 'color="black:invis:black"',
}
_DOT_COLOURS = {State.RUNNING: "blue", State.DONE: "darkgreen"} | dict.fromkeys(BAD, "red")


def workflow_as(form: str, workflow: Workflow) -> str:
    """Return the graph of a workflow that has not been submitted. `form` is `text` or `dot`."""
    dag = dag_of(workflow)
    node_texts = {
        key: planned_node_text(dag[key], job.time or workflow.defaults.time) for key, job in workflow.jobs.items()
    }
    return _FORMS[form](workflow.name, dag, node_texts)


def pipeline_as(form: str, pipeline: Pipeline, now: float) -> str:
    """Return the graph of a pipeline, with its jobs' states. `form` is `text` or `dot`."""
    node_texts = {key: node_text_of(pipeline.jobs.get(key, ()), now) for key in pipeline.dag}
    return _FORMS[form](pipeline.title, pipeline.dag, node_texts)


def _text(name: str, dag: Dag, node_texts: Mapping[str, NodeText]) -> str:
    layout = lay_out(dag, partial(box_width, longest=None))
    _, lines = Drawing(layout, node_texts.__getitem__).lines()
    if key := legend(layout):
        lines += [[], key]
    return "".join("".join([text for text, _ in line]).rstrip() + "\n" for line in lines)


def _dot(name: str, dag: Dag, node_texts: Mapping[str, NodeText]) -> str:
    # Nodes go by their keys, unless making these printable would merge two of them.
    ids = {key: _quoted(key) if key.isprintable() else _quoted(ascii(key)) for key in dag}
    lines = [f"digraph {_quoted(name)} {{", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for key, node in dag.items():
        node_text = node_texts[key]
        said = [node.name, node_text.state or (node_text.note if node.tasks else "")]
        if node_text.state and node.tasks is not None:
            said[1] += f" {done_of_all(node_text.counts)}"
        colour = f", color={_DOT_COLOURS[node_text.state]}" if node_text.state in _DOT_COLOURS else ""
        lines.append(f"  {ids[key]} [label={_quoted(*filter(None, said))}{colour}];")
    for key, node in dag.items():
        for kind, parent in node.parents:
            style = f" [label={kind}, {_DOT_EDGES[kind]}]" if kind in _DOT_EDGES else ""
            lines.append(f"  {ids[parent]} -> {ids[key]}{style};")
    return "\n".join([*lines, "}\n"])


def _quoted(*lines: str) -> str:
    """Quote lines as one Graphviz string, in which backslashes and HTML entities would be special."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


_FORMS: dict[str, Callable[[str, Dag, Mapping[str, NodeText]], str]] = {"text": _text, "dot": _dot}
