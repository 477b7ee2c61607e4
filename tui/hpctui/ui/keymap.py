"""The app's named actions. One table feeds the key bindings, the settings' `keys`, the help and the palette."""

from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from hpctui.model.settings import Settings


class KeyAction(Struct, frozen=True):
    """An action of the whole app: its default keys, the Textual action that they call, and its words in the help.

    One that is `on_jobs` works only in panes that show jobs. One that `writes` is disabled by --read-only.
    """

    keys: str
    call: str
    description: str
    on_jobs: bool = False
    writes: bool = False


ACTIONS = {
    "cancel": KeyAction("c", "control('cancel')", "cancel", on_jobs=True, writes=True),
    "hold": KeyAction("h", "control('hold')", "hold", on_jobs=True, writes=True),
    "release": KeyAction("u", "control('release')", "release", on_jobs=True, writes=True),
    "rerun": KeyAction("r", "on_jobs('rerun')", "rerun", on_jobs=True, writes=True),
    "rerun_all": KeyAction("R", "on_jobs('rerun_all')", "rerun also what succeeded", on_jobs=True, writes=True),
    "clean": KeyAction("x", "on_jobs('clean')", "clean", on_jobs=True, writes=True),
    "alter": KeyAction("a", "on_jobs('alter')", "alter time, memory or queue", on_jobs=True, writes=True),
    "fetch": KeyAction("f", "on_jobs('fetch')", "fetch results", on_jobs=True, writes=True),
    "report": KeyAction("V", "on_jobs('report')", "report of parameters and metrics", on_jobs=True),
    "shell": KeyAction("S", "on_jobs('shell')", "shell inside the job", on_jobs=True, writes=True),
    "forward": KeyAction("P", "on_jobs('forward')", "forward a port of the job", on_jobs=True, writes=True),
    "log": KeyAction("l", "enlarge", "log", on_jobs=True),
    "stream": KeyAction("e", "stream", "stdout or stderr", on_jobs=True),
    "earlier_try": KeyAction("T", "earlier_try", "an earlier try", on_jobs=True),
    "view": KeyAction("tab", "next_view", "details", on_jobs=True),
    "copy_id": KeyAction("y", "copy('id')", "copy the id", on_jobs=True),
    "copy_path": KeyAction("Y", "copy('path')", "copy the log's path", on_jobs=True),
    "new": KeyAction("n", "new_job", "new"),
    "queue": KeyAction("1", "show('queue')", "Queue"),
    "graph": KeyAction("2", "show('graph')", "Graph"),
    "compose": KeyAction("3", "show('compose')", "Compose"),
    "nodes": KeyAction("4", "show('nodes')", "Nodes"),
    "account": KeyAction("5", "show('account')", "Account"),
    "refresh": KeyAction("ctrl+r", "refresh", "refresh, or log in again"),
    "commands": KeyAction("exclamation_mark", "commands", "commands that hpctui ran"),
    "palette": KeyAction("ctrl+p", "command_palette", "palette and themes"),
    "help": KeyAction("question_mark", "help", "help"),
    "quit": KeyAction("q", "quit", "quit"),
}

# The screen has its own use for tab, so ours must come first.
BINDINGS = [
    Binding(each.keys, each.call, each.description, id=name, priority=name == "view") for name, each in ACTIONS.items()
]
YIELDING = (
    "rerun_all",
    "earlier_try",
    "report",
    "queue.rank",
    "shell",
    "forward",
    "account",
    "account.period",
    "compose.fit",
)
"""Actions that came after users could bind their keys. They give way to such a setting, and stay in the palette."""
NO_KEY = "none "
"""How the key of an action that has yielded its own begins. No terminal sends it."""
MOVES = {
    "down": "down,j",
    "up": "up,k",
    "page_down": "pagedown",
    "page_up": "pageup",
    "top": "home,g",
    "bottom": "end,G",
}


def moves(*calls: str) -> list[Binding]:
    """Return bindings of the movement keys to these actions, in the order of `MOVES`.

    Keys past the last action stay unbound.
    """
    return [Binding(keys, call, id=name) for (name, keys), call in zip(MOVES.items(), calls, strict=False)]


def named_bindings(node: type[DOMNode] = DOMNode) -> Iterator[Binding]:
    """Yield the bindings that have an id, from all widget classes that have been imported."""
    yield from (each for each in node.BINDINGS if isinstance(each, Binding) and each.id)
    for kind in node.__subclasses__():
        yield from named_bindings(kind)


def key_of(name: str, settings: Settings) -> str:
    """Return an action's first key as a message should name it, with the user's settings applied."""
    key = (settings.keys.get(name) or _usual_keys(name)).split(",")[0].strip()
    taken = {format_key(each.strip()) for keys in settings.keys.values() for each in keys.split(",")}
    if name in YIELDING and name not in settings.keys and format_key(key) in taken:
        return key_of("palette", settings)
    return key if "+" in key else format_key(key)


@cache
def _usual_keys(name: str) -> str:
    return ACTIONS[name].keys if name in ACTIONS else next(each.key for each in named_bindings() if each.id == name)
