"""What the editor must be told about the keys of one kind of file."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from hpctui.files.yaml.tree import YamlNode

PathStep = str | int
"""A mapping's key, or a list's index."""


class Dialect(Struct, frozen=True):
    """The rules for the keys of one kind of file. By default each key has one spelling, and none is special."""

    identity: Callable[[str], str] = str
    """Gives the same text for all spellings of a key."""
    name_sections: tuple[str, ...] = ()
    """The keys of mappings in which the user chooses the keys. Those have one spelling each."""
    shorthands: tuple[tuple[str, str], ...] = ()
    """Pairs of an outer and an inner key, for which `outer: text` is short for `outer: {inner: text}`."""
    folder_keys: tuple[str, ...] = ()
    """The keys for which `~` is the home folder, and not YAML's null."""
    main_section: str | None = None
    """The key of the file's main content. If it is last, new keys go above it; and it stays when it is emptied."""
    anchor_prefixes: tuple[str, ...] = ()
    """How the top-level keys start that only hold anchors. A change there is meant to reach every alias."""

    @property
    def top(self) -> "KeyLevel":
        """The level of the file's top mapping, which is also that of a list's items."""
        return KeyLevel(self, user_named=False)

    def is_unset(self, key: str, value: YamlNode) -> bool:
        """Whether the value of one of the dialect's keys is blank or null."""
        nulls = ("null", "Null", "NULL") if key in self.folder_keys else ("null", "Null", "NULL", "~")
        return value.kind == "text" and (not value.text.strip() or (not value.style and value.text in nulls))


class KeyLevel(NamedTuple):
    """How the keys of one mapping are compared: as the dialect's, with several spellings, or as the user's names."""

    dialect: Dialect
    user_named: bool

    def identity(self, key: PathStep) -> str:
        """Return the text that all spellings of this key have in common."""
        return str(key) if self.user_named else self.dialect.identity(str(key))

    def below(self, key: PathStep) -> "KeyLevel":
        """Return the level of the mapping that is this key's value."""
        return KeyLevel(self.dialect, not self.user_named and self.identity(key) in self.dialect.name_sections)

    def is_index(self, step: PathStep) -> bool:
        """Whether a path that goes on with this step needs a list here."""
        return isinstance(step, int) or (not self.user_named and step.isdecimal())
