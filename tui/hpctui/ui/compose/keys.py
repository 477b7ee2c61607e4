"""The pane's keys: each name with its keys, its action and what the help says."""

from textual.binding import Binding, BindingType

from hpctui.ui.keymap import moves

_KEYS = {
    "submit": ("ctrl+s", "submit", "submit"),
    "add_after": ("a,ctrl+n", "add_after", "next job"),
    "edit": ("enter,tab", "edit", "edit"),
    "jobs": ("escape", "jobs", "jobs"),
    "parents": ("p", "parents", "parents"),
    "rename": ("r", "rename", "rename"),
    "duplicate": ("d", "duplicate", "duplicate"),
    "delete": ("x", "delete", "delete"),
    "fit": ("f", "fit", "fit the request to earlier runs"),
    "undo": ("u,ctrl+z", "undo", "undo"),
    "redo": ("U,ctrl+y", "redo", "redo"),
    "target": ("t,ctrl+t", "flow('choose_target')", "cluster"),
    "view": ("v", "view", "view files"),
    "open": ("o,ctrl+o", "flow('choose_start')", "open"),
    "save": ("s", "flow('save')", "save"),
    "save_as": ("S", "flow('save_as')", "save as"),
    "save_template": ("T", "flow('save_template')", "save as a template"),
    "editor": ("e", "flow('edit_outside')", "edit in $EDITOR"),
}
BINDINGS: list[BindingType] = [
    *(Binding(*each, id=f"compose.{name}") for name, each in _KEYS.items()),
    *moves("move(1)", "move(-1)", "move(10)", "move(-10)", "move(-100_000)", "move(100_000)"),
]
HINTS = tuple(
    f"compose.{name}" if name in _KEYS else name
    for name in "submit jobs new add_after parents target open save undo view duplicate delete editor".split()
)
