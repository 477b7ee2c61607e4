"""Stylesheets and the theme."""

from dataclasses import replace
from pathlib import Path

from rich.terminal_theme import TerminalTheme
from textual.theme import BUILTIN_THEMES, Theme

THEME = Theme(
    name="hpctui",
    primary="#7aa2f7",
    secondary="#7dcfff",
    accent="#7aa2f7",
    warning="#e0af68",
    error="#f7768e",
    success="#9ece6a",
    foreground="#d0d6ee",
    background="#16181f",
    surface="#1d202a",
    panel="#2a2f3f",
    variables={"border-blurred": "#3d4460"},
)
THEMES = [
    THEME,
    *(
        replace(theme, variables=theme.variables | {"border-blurred": "ansi_default" if theme.ansi else "#a0a0a0"})
        for theme in BUILTIN_THEMES.values()
        if theme.ansi or not theme.dark
    ),
]
"""Ours, and Textual's light and 16-colour ones, whose borders and scroll bars would not show on their background."""
_COLOURS = [
    (65, 72, 104), (247, 118, 142), (158, 206, 106), (224, 175, 104),
    (122, 162, 247), (187, 154, 247), (125, 207, 255), (208, 214, 238),
]  # fmt: skip
PALETTE = TerminalTheme((22, 24, 31), (208, 214, 238), _COLOURS, _COLOURS)
"""What the sixteen named colours are on a dark theme."""
_DEEP_COLOURS = [
    (30, 30, 30), (180, 35, 45), (35, 115, 35), (145, 90, 0),
    (30, 80, 185), (130, 55, 165), (0, 110, 140), (110, 110, 110),
]  # fmt: skip
LIGHT_PALETTE = TerminalTheme((247, 247, 247), (30, 30, 30), _DEEP_COLOURS, _DEEP_COLOURS)
"""The same on a light theme, where Textual's yellow is too pale to read."""


def stylesheet(module_file: str) -> str:
    """Return the text of the .tcss file beside a module."""
    return Path(module_file).with_suffix(".tcss").read_text("utf-8")
