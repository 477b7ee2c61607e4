from hpctui.ui.pane import Pane


class ComposePane(Pane):
    pass
