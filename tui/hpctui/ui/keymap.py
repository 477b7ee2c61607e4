"""The app's named actions. One table feeds the key bindings, the settings' `keys`, the help and the palette."""

from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from hpctui.model.settings import Settings


class Action(Struct, frozen=True):
    keys: str
    call: str
    description: str
    on_jobs: bool = False
    writes: bool = False


ACTIONS = {
    "cancel": Action("c", "control('cancel')", "cancel", on_jobs=True, writes=True),
    "hold": Action("h", "control('hold')", "hold", on_jobs=True, writes=True),
    "release": Action("u", "control('release')", "release", on_jobs=True, writes=True),
    "rerun": Action("r", "on_jobs('rerun')", "rerun", on_jobs=True, writes=True),
    "clean": Action("x", "on_jobs('clean')", "clean", on_jobs=True, writes=True),
    "alter": Action("a", "on_jobs('alter')", "alter time, memory or queue", on_jobs=True, writes=True),
    "fetch": Action("f", "on_jobs('fetch')", "fetch results", on_jobs=True),
    "log": Action("l", "enlarge", "log", on_jobs=True),
    "stream": Action("e", "stream", "stdout or stderr", on_jobs=True),
    "view": Action("tab", "next_view", "details", on_jobs=True),
    "copy_id": Action("y", "copy('id')", "copy the id", on_jobs=True),
    "copy_path": Action("Y", "copy('path')", "copy the log's path", on_jobs=True),
    "new": Action("n", "new_job", "new"),
    "queue": Action("1", "show('queue')", "Queue"),
    "graph": Action("2", "show('graph')", "Graph"),
    "compose": Action("3", "show('compose')", "Compose"),
    "nodes": Action("4", "show('nodes')", "Nodes"),
    "refresh": Action("ctrl+r", "refresh", "refresh, or log in again"),
    "commands": Action("exclamation_mark", "commands", "commands that hpctui ran"),
    "palette": Action("ctrl+p", "command_palette", "palette and themes"),
    "help": Action("question_mark", "help", "help"),
    "quit": Action("q", "quit", "quit"),
}

# The screen has its own use for tab, so ours must come first.
BINDINGS = [
    Binding(each.keys, each.call, each.description, id=name, priority=name == "view") for name, each in ACTIONS.items()
]
MOVES = {
    "down": "down,j",
    "up": "up,k",
    "page_down": "pagedown",
    "page_up": "pageup",
    "top": "home,g",
    "bottom": "end,G",
}


def moves(*calls: str) -> list[Binding]:
    """The keys that move in every list and page, for the first of `MOVES`."""
    return [Binding(keys, call, id=name) for (name, keys), call in zip(MOVES.items(), calls, strict=False)]


def named_bindings(node: type[DOMNode] = DOMNode) -> Iterator[Binding]:
    """Those of all widgets that have been imported."""
    yield from (each for each in node.BINDINGS if isinstance(each, Binding) and each.id)
    for kind in node.__subclasses__():
        yield from named_bindings(kind)


def key_of(name: str, settings: Settings) -> str:
    """The key that a message names for an action."""
    key = (settings.keys.get(name) or _usual_keys(name)).split(",")[0].strip()
    return key if "+" in key else format_key(key)


@cache
def _usual_keys(name: str) -> str:
    return ACTIONS[name].keys if name in ACTIONS else next(each.key for each in named_bindings() if each.id == name)
