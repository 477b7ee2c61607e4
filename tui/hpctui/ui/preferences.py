"""The settings that concern the screen: theme, keys and columns."""

from collections.abc import Callable, Collection, Iterable, Mapping

from textual.app import App
from textual.filter import Monochrome, NoColor
from textual.keys import Keys, format_key

from hpctui.model.errors import BadInput
from hpctui.model.settings import Settings
from hpctui.model.spelling import spelling_advice
from hpctui.ui.keymap import ACTIONS, NO_KEY, YIELDING, named_bindings
from hpctui.ui.queue.columns import COLUMNS
from hpctui.ui.style import LIGHT_PALETTE, PALETTE, THEME, THEMES

_PLACES = {"queue": True, "graph": True, "log": True, "compose": False, "nodes": False, "account": False}
"""Each prefix of an action's name, and whether the keys that act on jobs work there."""
_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super"}


def apply_preferences(app: App[None], settings: Settings, load_panes: Callable[[], Iterable[object]]) -> None:
    """Check the settings' theme, columns and keys, and apply the theme and keys.

    `load_panes` imports the panes, so that their bindings are known.
    """
    for each in THEMES:
        app.register_theme(each)
    app.ansi_theme_dark, app.ansi_theme_light = PALETTE, LIGHT_PALETTE
    # Textual chose greys before it knew the theme, and they make the terminal's own colours black on black.
    app._filters = [NoColor() if isinstance(each, Monochrome) else each for each in app._filters]
    few_colours = app.console.color_system == "standard" or app.no_color
    theme = _known("theme", settings.theme or ("ansi-dark" if few_colours else THEME.name), app.available_themes)
    app.theme = "ansi-dark" if app.no_color else theme  # the others mark the cursor by colour alone
    for column in settings.columns:
        _known("columns", column, COLUMNS)
    if settings.keys:
        list(load_panes())
        app.set_keymap(_checked_keymap(settings.keys))


def _known(key: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise BadInput(f'settings: {key}: there is no "{name}"; {spelling_advice(name, names)}')
    return name


def _checked_keymap(given: Mapping[str, str]) -> dict[str, str]:
    """Return the user's keys, and a dummy for each action that yields to one of them. Refuse unknown keys and clashes.

    Textual takes any word for a key, and silently drops one of two actions that share one.
    """
    usual = {each.id or "": _keys(each.key) for each in named_bindings()}
    keys = usual | {_known("keys", name, usual): _keys(text) for name, text in given.items()}
    keymap = dict(given)
    for name, text in given.items():
        for key in map(str.strip, text.split(",")):
            if not _is_key(key):
                raise BadInput(f'settings: keys.{name}: "{key}" is no key; write one like K, ctrl+k, f5 or comma')
        for other in keys:
            clashes = (keys[name] & keys[other]) - (usual[name] & usual[other])
            if not clashes or other == name or not _places(name) & _places(other):
                continue
            if other in given or other not in YIELDING:
                raise BadInput(f'settings: keys.{name}: {min(clashes)} is the key of "{other}"; give that another too')
            keymap[other] = NO_KEY + other
    return keymap


def _keys(text: str) -> set[str]:
    """Return the keys of a comma-separated list in one spelling: `slash` is `/`."""
    return {format_key(key.strip()) for key in text.split(",")}


def _is_key(key: str) -> bool:
    *modifiers, last = [key] if len(key) == 1 else key.split("+")
    return _MODIFIERS.issuperset(modifiers) and (len(format_key(last)) == 1 or last in {each.value for each in Keys})


def _places(name: str) -> set[str]:
    if "." in name:
        return {name.partition(".")[0]}
    return {place for place, has_jobs in _PLACES.items() if has_jobs or not (name in ACTIONS and ACTIONS[name].on_jobs)}
