"""A whole graph as text, with nothing folded and no name cut: the drawing, or Graphviz's language."""

from collections.abc import Callable, Mapping
from functools import partial

from hpctui.drawing.dag import Dag, dag_of
from hpctui.drawing.diagram import Drawing, legend
from hpctui.drawing.layout import lay_out
from hpctui.drawing.node_text import NodeText, box_width, node_text_of, planned_node_text
from hpctui.drawing.pipelines import Pipeline
from hpctui.drawing.spans import ended_count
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
    dag = dag_of(workflow)
    faces = {key: planned_node_text(dag[key], job.time or workflow.defaults.time) for key, job in workflow.jobs.items()}
    return _FORMS[form](workflow.name, dag, faces)


def pipeline_as(form: str, pipeline: Pipeline, now: float) -> str:
    faces = {key: node_text_of(pipeline.jobs.get(key, ()), now) for key in pipeline.dag}
    return _FORMS[form](pipeline.title, pipeline.dag, faces)


def _text(name: str, dag: Dag, faces: Mapping[str, NodeText]) -> str:
    layout = lay_out(dag, partial(box_width, longest=None))
    _, lines = Drawing(layout, faces.__getitem__).lines()
    if key := legend(layout):
        lines += [[], key]
    return "".join("".join([text for text, _ in line]).rstrip() + "\n" for line in lines)


def _dot(name: str, dag: Dag, faces: Mapping[str, NodeText]) -> str:
    # Nodes go by their keys, unless making these printable would merge two of them.
    ids = {key: _quoted(key) if key.isprintable() else _quoted(ascii(key)) for key in dag}
    lines = [f"digraph {_quoted(name)} {{", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for key, node in dag.items():
        face = faces[key]
        said = [node.name, face.state or (face.note if node.tasks else "")]
        if face.state and node.tasks is not None:
            said[1] += f" {ended_count(face.counts)}/{sum(face.counts.values())}"
        colour = f", color={_DOT_COLOURS[face.state]}" if face.state in _DOT_COLOURS else ""
        lines.append(f"  {ids[key]} [label={_quoted(*filter(None, said))}{colour}];")
    for key, node in dag.items():
        for kind, parent in node.parents:
            style = f" [label={kind}, {_DOT_EDGES[kind]}]" if kind in _DOT_EDGES else ""
            lines.append(f"  {ids[parent]} -> {ids[key]}{style};")
    return "\n".join([*lines, "}\n"])


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities in a string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


_FORMS: dict[str, Callable[[str, Dag, Mapping[str, NodeText]], str]] = {"text": _text, "dot": _dot}
