"""A small drawing of a workflow that has not been submitted."""

from functools import partial

from rich.text import Text

from hpctui.drawing.dag import dag_of, fans, folded
from hpctui.drawing.diagram import Drawing, legend
from hpctui.drawing.layout import lay_out
from hpctui.drawing.node_text import NodeText, label_width
from hpctui.model.workflow import Workflow


def picture(workflow: Workflow, selected: str | None = None) -> list[Text]:
    """Return the lines of a workflow's compact view, which must not be wrapped.

    The job `selected` and its edges are highlighted. A legend follows if one is needed.
    """
    dag = dag_of(workflow)
    folds = fans(dag)
    selected = next((key for key, fan in folds.items() if selected in fan.members), selected)
    layout = lay_out(folded(dag, folds), partial(label_width, glyph=False), compact=True)
    _, lines = Drawing(layout, lambda _: NodeText(), selected).lines()
    key = legend(layout)
    return [Text.assemble(*line, no_wrap=True, overflow="crop") for line in ([*lines, key] if key else lines)]
