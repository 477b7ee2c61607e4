from hpctui.ui.pane import Pane


class GraphPane(Pane):
    pass
