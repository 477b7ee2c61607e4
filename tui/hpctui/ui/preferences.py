"""The settings that concern the screen: theme, keys and columns."""

import difflib
import os
from collections.abc import Callable, Collection, Iterable, Iterator

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode

from hpctui.model.errors import BadInput
from hpctui.model.settings import Settings
from hpctui.ui.queue.columns import COLUMNS
from hpctui.ui.style import PALETTE, THEME


def apply_preferences(app: App[None], settings: Settings, load_panes: Callable[[], Iterable[object]]) -> None:
    app.register_theme(THEME)
    app.ansi_theme_dark = PALETTE
    few_colours = app.console.color_system == "standard" or "NO_COLOR" in os.environ
    app.theme = (
        _known("theme", settings.theme, app.available_themes)
        if settings.theme
        else "ansi-dark"
        if few_colours
        else THEME.name
    )
    for column in settings.columns:
        _known("columns", column, COLUMNS)
    if settings.keys:
        list(load_panes())
        names = set(_binding_ids(DOMNode))
        app.set_keymap({_known("keys", name, names): keys for name, keys in settings.keys.items()})


def _binding_ids(node: type[DOMNode]) -> Iterator[str]:
    yield from (each.id for each in node.BINDINGS if isinstance(each, Binding) and each.id)
    for kind in node.__subclasses__():
        yield from _binding_ids(kind)


def _known(key: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        nearest = ", ".join(difflib.get_close_matches(name, names, 4, 0))
        raise BadInput(f'settings: {key}: there is no "{name}"; the nearest are {nearest}')
    return name
